"""Results gathered by key and candidate: joins, long tables, repeats and clusters.

Sums are integers on the grid, so they do not depend on the order of the rows. A mean is rounded
once, up for the upper side and down for the lower.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.errors import InputError
from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.readers import limits
from riskcert.readers.arrays import slice_rows
from riskcert.readers.columns.names import matching
from riskcert.readers.sheets import Request
from riskcert.readers.units.batches import Passes, Reading, RowBatch, with_values
from riskcert.readers.wording import listed, quoted

Grid = NDArray[np.int64]
Counts = NDArray[np.int32]
RowFilter = Callable[[RowBatch], RowBatch]


def _means(upper: Grid, lower: Grid, counts: Counts) -> tuple[Grid, Grid]:
    divisor = np.maximum(counts, 1)
    return (upper + divisor - 1) // divisor, lower // divisor


@dataclass(frozen=True)
class Reducer:
    """How the runs of an example become one loss: `combine` adds them up in any order."""

    combine: np.ufunc
    finish: Callable[[Grid, Grid, Counts], tuple[Grid, Grid]]
    fate: str


REDUCERS = {
    "mean": Reducer(np.add, _means, "they are averaged"),
    "all": Reducer(np.maximum, lambda up, low, _: (up.clip(max=GRID_STEPS), low), "all must pass"),
}


@dataclass(frozen=True)
class Pool:
    """Keys × names, both sorted. `counts` is 0 where there was no result, which spans the range.

    `keys` has the column "key" and, until they are reduced to clusters, perhaps "cluster".
    """

    keys: pl.DataFrame
    names: tuple[str, ...]
    upper: Grid
    lower: Grid
    counts: Counts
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
    sizes: Counts
    missing: int


def _key_frame(batch: RowBatch, by_cluster: bool) -> pl.DataFrame:
    layout = batch.layout
    cluster: tuple[int, ...] = () if layout.cluster is None else (layout.cluster,)
    columns = {"key": cluster} if by_cluster else {"key": layout.id, "cluster": cluster}
    keys = {name: batch.identities(at) for name, at in columns.items() if at}
    if layout.candidate:
        keys["candidate"] = batch.keys(layout.candidate)
    return pl.DataFrame(keys)


def _keys_only(reading: Reading) -> Request:
    return reading.request(values=False)


def _census(passes: Passes, choose: RowFilter, by_cluster: bool) -> tuple[pl.DataFrame, pl.Series]:
    def distinct(batches: Iterator[RowBatch]) -> Iterator[tuple[pl.DataFrame, list[str]]]:
        for batch in batches:
            keys = _key_frame(choose(batch.examples(values=False)), by_cluster)
            names = keys["candidate"].unique() if batch.layout.candidate else batch.layout.names
            yield keys.drop("candidate", strict=False).unique(), list(names)

    frames, names = [], set()
    for frame, found in passes.run("Listing examples", _keys_only, distinct):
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


def chosen_candidates(names: Sequence[str], only: Sequence[str]) -> list[str]:
    """The candidates that --only chooses."""
    for wanted in only:
        if not matching(names, wanted):
            raise InputError(
                f"No candidate is {wanted!r}, for --only. Choose from {listed(names, 20)}."
            )
    return [names[at] for at in sorted({at for each in only for at in matching(names, each)})]


def pool(
    passes: Passes,
    rows: int,
    reducer: Reducer,
    *,
    choose: RowFilter = lambda batch: batch,
    by_cluster: bool = False,
    fill_runs: bool = False,
) -> Pool:
    """Reduce the chosen rows of each example, or each cluster.

    With `fill_runs`, a candidate is due as many runs of each example as it has of any.
    """
    # The examples are those of every candidate: the chosen ones may have crashed on the hard ones.
    keys, names = _census(passes, choose, by_cluster)
    first = passes.readings[0]
    if narrowed := bool(first.options.only and first.layout.candidate and first.layout.is_open):
        names = pl.Series(chosen_candidates(names.to_list(), first.options.only))
    widest = max(len(reading.layout.values) for reading in passes.readings)
    if limits.too_sparse(len(keys) * len(names), rows * widest):
        raise InputError(
            f"Only {rows:,} rows cover {len(keys):,} examples and {len(names):,} candidates, so "
            "nearly all results are missing. Check --id and --candidate."
        )
    how = reducer.combine

    def reduce(batches: Iterator[RowBatch]) -> Iterator[_Piece]:
        for batch in batches:
            batch = choose(batch.examples(values=True))
            if narrowed and batch.layout.candidate:
                batch = batch.where(
                    batch.keys(batch.layout.candidate).is_in(list(names)).to_numpy()
                )
            if len(batch):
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
    due = np.maximum(counts, counts.max(axis=0) if fill_runs else 1)
    upper, lower = reducer.finish(how(upper, (due - counts) * np.int64(GRID_STEPS)), lower, due)
    absent, counts = int((due - counts).sum()), due if fill_runs else counts
    return Pool(keys, tuple(names), upper, lower, counts, missing + absent)


def _positions(ordered: pl.Series, wanted: pl.Series) -> NDArray[np.intp]:
    found = ordered.search_sorted(wanted).clip(upper_bound=len(ordered) - 1)
    if not (ordered.gather(found) == wanted).all():
        raise changed_while_read()
    return found.to_numpy().astype(np.intp)


def changed_while_read() -> InputError:
    return InputError("The results changed while they were read. Run again once they are complete.")
