"""Each run of a candidate and its baseline, before repeats and clusters are reduced."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.reading import Measure
from riskcert.evidence.blocks import LossBlock

if TYPE_CHECKING:
    import polars as pl

SLICE = "slice "
"""What stands before a label's name in the title of its column."""


class Pair(NamedTuple):
    """Two candidates, compared on a further `measure` or else on the table's own results."""

    candidate: str
    baseline: str
    measure: Measure | None = None


class PairedRuns(NamedTuple):
    """Some rows of a table, as far as they concern a `pair`.

    `rows` has each example's "id" as it was written, any "cluster" and slices, and the losses of
    the "candidate" and the "baseline" in [0, 1]: NaN for a missing result, and null in another
    candidate's row. Where an example may have several rows, they share a "key".
    """

    pair: Pair
    rows: "pl.DataFrame"


RunReader = Callable[[Sequence[Pair]], Iterator[PairedRuns]]
"""One more pass over a table."""


def losses_of(block: LossBlock, column: int) -> NDArray[np.float64]:
    """A missing result, which spans the whole range, is NaN."""
    upper, lower = (side[:, column] / block.steps for side in (block.upper, block.lower))
    return np.where(upper - lower == 1, np.nan, (upper + lower) / 2)
