"""Parquet, a slice of rows at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import polars as pl

from riskcert.readers.sheets import Chunk, Request, Sheet, sliced
from riskcert.readers.sources import Source, readable

# Each scan has a cost of its own. Polars' own batches would decode a whole row group at once.
_CHUNKS_PER_SCAN = 6


def parquet_sheet(source: Source) -> Sheet:
    def parsing() -> AbstractContextManager[None]:
        faults = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
        return readable(source.name, *faults, kind="Parquet")

    def scan() -> pl.LazyFrame:
        return pl.scan_parquet(source.path, glob=False, hive_partitioning=False)

    def take(wanted: list[int], start: int, count: int) -> list[pl.Series]:
        with parsing():
            return scan().slice(start, count).select(pl.nth(wanted)).collect().get_columns()

    def read(request: Request) -> Iterator[Chunk]:
        with parsing():
            height = scan().select(pl.len()).collect().item()
        return sliced(height, take, 1, chunks_per_take=_CHUNKS_PER_SCAN)(request)

    with parsing():
        return Sheet.of(source.name, scan().collect_schema().names(), read)
