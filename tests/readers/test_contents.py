import numpy as np
import polars as pl

from riskcert.readers.cells import ANY_RESULT
from riskcert.readers.columns.contents import row_of_totals
from riskcert.readers.sheets import Chunk, Sheet


def test_looking_for_totals_does_not_read_a_large_table_whole():
    cells = pl.DataFrame({"0": np.ones(50_000)})
    chunks = (Chunk(cells, at * len(cells) + np.arange(len(cells))) for at in range(20))
    assert row_of_totals(Sheet.of("long", ["score"], lambda _: chunks), (0,), ANY_RESULT) is None
    assert len(list(chunks)) > 10
