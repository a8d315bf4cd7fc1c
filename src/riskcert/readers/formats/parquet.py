"""Parquet, a slice of rows at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from riskcert.certificate.reading import ReadOptions
from riskcert.readers.columns.names import Role, role_of
from riskcert.readers.formats.sources import Source, readable
from riskcert.readers.sheets import Chunk, Request, Sheet, sliced

# Each scan has a cost of its own. Polars' own batches would decode a whole row group at once.
_CHUNKS_PER_SCAN = 6


def _folder_columns(source: Source, options: ReadOptions) -> dict[str, str]:
    """A partitioned data set keeps a column such as the model in its folders' names alone."""
    pairs = (folder.partition("=") for folder in PurePath(source.name).parent.parts)
    named = (*options.id, *options.candidate, options.cluster)
    return {
        name: unquote(value)
        for name, sign, value in pairs
        if sign and (name in named or role_of(name) in (Role.CANDIDATE, Role.SETTING))
    }


def parquet_sheet(source: Source, options: ReadOptions) -> Sheet:
    constants = {name: pl.lit(value) for name, value in _folder_columns(source, options).items()}

    def parsing() -> AbstractContextManager[None]:
        faults = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
        return readable(source.name, *faults, kind="Parquet")

    def scan() -> pl.LazyFrame:
        rows = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
        return rows.with_columns(**constants)

    def take(wanted: list[int], start: int, count: int) -> list[pl.Series]:
        with parsing():
            return scan().slice(start, count).select(pl.nth(wanted)).collect().get_columns()

    def read(request: Request) -> Iterator[Chunk]:
        with parsing():
            height = scan().select(pl.len()).collect().item()
        return sliced(height, take, 1, chunks_per_take=_CHUNKS_PER_SCAN)(request)

    with parsing():
        return Sheet.of(source.name, scan().collect_schema().names(), read)
