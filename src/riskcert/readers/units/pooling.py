"""Results gathered by key and candidate: joins, long tables, repeats and clusters.

Sums are integers on the grid, so they do not depend on the order of the rows. A mean is rounded
once, up for the upper side and down for the lower.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.errors import InputError
from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.readers import limits
from riskcert.readers.arrays import slice_rows
from riskcert.readers.units.batches import Passes, RowBatch, keys_only, with_values
from riskcert.readers.wording import listed, quoted

Grid = NDArray[np.int64]
Choice = Callable[[RowBatch], RowBatch]


@dataclass(frozen=True)
class Pool:
    """Keys × names, both sorted. `counts` is 0 where there was no result, which spans the range.

    `keys` has the column "key" and, until they are reduced to clusters, perhaps "cluster".
    """

    keys: pl.DataFrame
    names: tuple[str, ...]
    upper: Grid
    lower: Grid
    counts: NDArray[np.int32]
    missing: int

    def blocks(self) -> Iterator[LossBlock]:
        step = slice_rows(len(self.names))
        for start in range(0, len(self.keys), step):
            span = slice(start, start + step)
            block = LossBlock.from_grid(
                self.upper[span], self.lower[span], 0 if start else self.missing
            )
            yield block.placed(ids=self.keys["key"].slice(start, step))

    def by_cluster(self) -> "Pool":
        """Every example of a cluster weighs the same, however often it was repeated."""
        groups = _Groups(self.keys.select(key="cluster"))
        counts = np.broadcast_to(groups.sizes[:, None], (len(groups.keys), len(self.names)))
        upper, lower = _means(
            groups.reduce(np.add, self.upper), groups.reduce(np.add, self.lower), counts
        )
        return replace(self, keys=groups.keys, upper=upper, lower=lower, counts=counts)


class _Groups:
    """The rows of a frame that are equal."""

    def __init__(self, keys: pl.DataFrame) -> None:
        ordered = keys.with_row_index("row").sort(keys.columns)
        self._order = ordered["row"].to_numpy()
        is_first = ordered.select(
            pl.any_horizontal(pl.col(keys.columns).ne_missing(pl.col(keys.columns).shift()))
        ).to_series()
        self._starts = is_first.arg_true().to_numpy().astype(np.intp)
        self.keys = ordered.filter(is_first).drop("row")
        self.sizes = np.diff(self._starts, append=len(keys)).astype(np.int32)

    def reduce(self, how: np.ufunc, losses: Grid) -> Grid:
        reduced: Grid = how.reduceat(losses[self._order], self._starts, axis=0)
        return reduced


@dataclass(frozen=True)
class _Piece:
    """One batch, reduced. A long one has the column "candidate" in `keys`, and no `names`."""

    keys: pl.DataFrame
    names: tuple[str, ...]
    upper: Grid
    lower: Grid
    sizes: NDArray[np.int32]
    missing: int


def _means(upper: Grid, lower: Grid, counts: NDArray[np.int32]) -> tuple[Grid, Grid]:
    divisor = np.maximum(counts, 1)
    return (upper + divisor - 1) // divisor, lower // divisor


def _key_frame(batch: RowBatch, by_cluster: bool) -> pl.DataFrame:
    layout = batch.layout
    cluster: tuple[int, ...] = () if layout.cluster is None else (layout.cluster,)
    columns = {"key": cluster} if by_cluster else {"key": layout.id, "cluster": cluster}
    keys = {name: batch.identities(at) for name, at in columns.items() if at}
    if layout.candidate:
        keys["candidate"] = batch.keys(layout.candidate)
    return pl.DataFrame(keys)


def _census(passes: Passes, choose: Choice, by_cluster: bool) -> tuple[pl.DataFrame, pl.Series]:
    def distinct(batches: Iterator[RowBatch]) -> Iterator[tuple[pl.DataFrame, list[str]]]:
        for batch in batches:
            keys = _key_frame(choose(batch.examples(values=False)), by_cluster)
            names = keys["candidate"].unique() if batch.layout.candidate else batch.layout.names
            yield keys.drop("candidate", strict=False).unique(), list(names)

    frames, names = [], set()
    for frame, found in passes.run("Listing examples", keys_only, distinct):
        frames.append(frame)
        names.update(found)
    keys = pl.concat(frames).unique()
    keys = keys.sort(keys.columns)
    if len(torn := keys.filter(pl.col("key").is_duplicated())):
        example = torn["key"][0]
        raise InputError(
            f"The example {quoted(example)} is in the clusters "
            f"{listed(torn.filter(key=example)['cluster'])}. If ids restart in each cluster, give "
            "--id twice, for the cluster's column and the id's."
        )
    return keys, pl.Series(list(names), dtype=pl.String).sort()


def pool(
    passes: Passes, rows: int, *, choose: Choice, by_cluster: bool, worst_repeat: bool
) -> Pool:
    """Reduce the chosen rows of each example, or each cluster, to their mean or their worst."""
    keys, names = _census(passes, choose, by_cluster)
    widest = max(len(reading.layout.values) for reading in passes.readings)
    if limits.too_sparse(len(keys) * len(names), rows * widest):
        raise InputError(
            f"Only {rows:,} rows cover {len(keys):,} examples and {len(names):,} candidates, so "
            "nearly all results are missing. Check --id and --candidate."
        )
    how = np.maximum if worst_repeat else np.add

    def reduce(batches: Iterator[RowBatch]) -> Iterator[_Piece]:
        for batch in batches:
            if len(batch := choose(batch.examples(values=True))):
                groups, block = _Groups(_key_frame(batch, by_cluster)), batch.losses()
                upper, lower = (groups.reduce(how, side) for side in block.on_grid())
                yield _Piece(
                    groups.keys, batch.layout.names, upper, lower, groups.sizes, block.missing
                )

    shape, missing = (len(keys), len(names)), 0
    upper, lower = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.int64)
    counts = np.zeros(shape, dtype=np.int32)
    for piece in passes.run("Reading results", with_values, reduce):
        down = _positions(keys["key"], piece.keys["key"])[:, None]
        if piece.names:
            cells = down, _positions(names, pl.Series(piece.names))[None, :]
        else:
            cells = down, _positions(names, piece.keys["candidate"])[:, None]
        upper[cells], lower[cells] = how(upper[cells], piece.upper), how(lower[cells], piece.lower)
        counts[cells] += piece.sizes[:, None]
        missing += piece.missing
    if not worst_repeat:
        upper, lower = _means(upper, lower, counts)
    absent = counts == 0
    upper[absent] = GRID_STEPS
    return Pool(keys, tuple(names), upper, lower, counts, missing + int(absent.sum()))


def _positions(ordered: pl.Series, wanted: pl.Series) -> NDArray[np.intp]:
    found = ordered.search_sorted(wanted).clip(upper_bound=len(ordered) - 1)
    if not (ordered.gather(found) == wanted).all():
        raise changed_while_read()
    return found.to_numpy().astype(np.intp)


def changed_while_read() -> InputError:
    return InputError("The results changed while they were read. Run again once they are complete.")
