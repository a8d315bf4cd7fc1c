"""NumPy's .npy files, mapped into memory and never unpickled."""

import tokenize
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.readers.arrays import as_matrix
from riskcert.readers.formats.sources import Source, readable
from riskcert.readers.sheets import Sheet, sliced

MAGIC = b"\x93NUMPY"


def load_array(source: Source) -> NDArray[Any]:
    faults = (ValueError, EOFError, SyntaxError, TypeError, OverflowError, tokenize.TokenError)
    with readable(source.name, *faults, kind="a plain, uncompressed NumPy array"):
        values: NDArray[Any] = np.load(source.path, mmap_mode="r", allow_pickle=False)
        if values.dtype.kind not in "biuf":
            raise TypeError(f"it holds {values.dtype}, not real numbers")
    return values


def array_sheet(source: Source) -> Sheet:
    """Rows and columns are numbered from 0, as NumPy does."""
    height, width = as_matrix(load_array(source)).shape

    def take(wanted: list[int], start: int, count: int) -> Iterator[pl.Series]:
        rows = as_matrix(load_array(source))[start : start + count]
        return map(pl.Series, np.asarray(rows[:, wanted].T, dtype=np.float64, order="C"))

    return Sheet.of(source.name, map(str, range(width)), sliced(height, take, 0))
