"""Results gathered by key and candidate: joins, long tables, repeats and clusters.

Sums are integers on the grid, so they do not depend on the order of the rows. A mean is rounded
once, up for the upper side and down for the lower.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.certificate.reading import Measure, ReadOptions
from riskcert.errors import InputError
from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.messages import listed, quoted
from riskcert.readers import limits
from riskcert.readers.arrays import slice_rows
from riskcert.readers.columns.names import matching
from riskcert.readers.rows.batches import Passes, Reading, RowBatch, with_values
from riskcert.readers.rows.measures import label_array, measured_losses, raw_numbers, row_labels
from riskcert.readers.sheets import Request

Grid = NDArray[np.int64]
Counts = NDArray[np.int32]
_LABEL = "label "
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


def _none_of(k: int, upper: Grid, lower: Grid, counts: Counts) -> tuple[Grid, Grid]:
    """With f failures in r runs, C(f, k) / C(r, k) is unbiased for the chance that k all fail."""

    def rounded(failures: Grid, sign: int) -> Grid:
        pairs, at = np.unique(counts.astype(np.int64) << 32 | failures, return_inverse=True)
        runs = (divmod(pair, 1 << 32) for pair in pairs.tolist())
        shares = [sign * GRID_STEPS * math.comb(f, k) // math.comb(r, k) for r, f in runs]
        return sign * np.array(shares, dtype=np.int64)[at].reshape(counts.shape)

    return rounded(upper // GRID_STEPS, -1), rounded(lower // GRID_STEPS, 1)


def _reducer_of(measure: Measure, options: ReadOptions) -> Reducer:
    if measure.pass_at:
        return Reducer(np.add, functools.partial(_none_of, measure.pass_at), "")
    return REDUCERS[measure.repeats or options.repeats or "mean"]


@dataclass(frozen=True)
class Pool:
    """Keys × names, both sorted. `counts` is 0 where there was no result, which spans the range.

    `keys` has the column "key" and, until they are reduced to clusters, perhaps "cluster". Its
    other columns are labels. The last three fields are those of a `LossBlock`.
    """

    keys: pl.DataFrame
    names: tuple[str, ...]
    upper: Grid
    lower: Grid
    counts: Counts
    missing: int
    measured: Mapping[Measure, "Pool"] = field(default_factory=dict)
    numbers: Mapping[Measure, NDArray[np.float64]] = field(default_factory=dict)
    within: Mapping[str, "Pool"] = field(default_factory=dict)

    def blocks(self) -> Iterator[LossBlock]:
        step = slice_rows(len(self.names))
        count = -(-len(self.keys) // step)
        for at in range(count):
            within = {
                name: each._block(at * (size := -(-len(each.keys) // count)), size)
                for name, each in self.within.items()
            }
            block = replace(self._block(at * step, step), within=within)
            yield block.placed(ids=self.keys["key"].slice(at * step, step))

    def _block(self, start: int, size: int) -> LossBlock:
        span, keys = slice(start, start + size), self.keys.slice(start, size)
        return replace(
            LossBlock.from_grid(self.upper[span], self.lower[span], 0 if start else self.missing),
            labels={name: label_array(keys[_LABEL + name]) for name in _labels_in(keys)},
            measured={key: each._block(start, size) for key, each in self.measured.items()},
            numbers={key: each[span] for key, each in self.numbers.items()},
        )

    def in_order(self, names: tuple[str, ...]) -> "Pool":
        """A wide table keeps the order of its columns, which a list of weights relies on."""
        position = {name: at for at, name in enumerate(self.names)}
        order = [position[name] for name in names]
        return replace(
            self,
            names=names,
            upper=self.upper[:, order],
            lower=self.lower[:, order],
            measured={key: each.in_order(names) for key, each in self.measured.items()},
            numbers={key: each[:, order] for key, each in self.numbers.items()},
            within={key: each.in_order(names) for key, each in self.within.items()},
        )

    def by_cluster(self) -> "Pool":
        """Every example of a cluster weighs the same, however often it was repeated."""
        if self.numbers:
            raise _no_one_number(next(iter(self.numbers)), "cluster")
        clusters, labels = self.keys["cluster"].n_unique(), _labels_in(self.keys)
        torn = [
            name for name in labels if self.keys.n_unique(["cluster", _LABEL + name]) > clusters
        ]
        kept = [name for name in labels if name not in torn]
        return replace(self._merged(kept), within={n: self._merged([n, *kept]) for n in torn})

    def _merged(self, labels: list[str]) -> "Pool":
        columns = [self.keys["cluster"].alias("key"), *(self.keys[_LABEL + n] for n in labels)]
        return self._averaged(_Groups(pl.DataFrame(columns)))

    def _averaged(self, groups: "_Groups") -> "Pool":
        counts = np.broadcast_to(groups.sizes[:, None], (len(groups.keys), len(self.names)))
        upper, lower = _means(
            groups.reduce(np.add, self.upper), groups.reduce(np.add, self.lower), counts
        )
        measured = {key: each._averaged(groups) for key, each in self.measured.items()}
        keys = groups.keys if self.keys.width else self.keys
        return Pool(keys, self.names, upper, lower, counts, self.missing, measured)


def _labels_in(keys: pl.DataFrame) -> list[str]:
    return [name.removeprefix(_LABEL) for name in keys.columns if name.startswith(_LABEL)]


def _no_one_number(measure: Measure, unit: str) -> InputError:
    return InputError(
        f"The column {quoted(measure.value)} must have one number for each unit, but a unit here "
        f"is a {unit}. Give one row for each example, and no --cluster."
    )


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

    def reduce(self, how: np.ufunc, losses: NDArray[Any]) -> NDArray[Any]:
        reduced: NDArray[Any] = how.reduceat(losses[self._order], self._starts, axis=0)
        return reduced


@dataclass(frozen=True)
class _Piece:
    """One batch, reduced. A long one has the column "candidate" in `keys`, and no `names`.

    `sides` has (upper, lower, missing) for each measure, and under None for the table's own.
    """

    keys: pl.DataFrame
    names: tuple[str, ...]
    sizes: Counts
    sides: dict[Measure | None, tuple[Grid, Grid, int]]
    numbers: dict[Measure, NDArray[np.float64]]


def _key_frame(batch: RowBatch, by_cluster: bool) -> pl.DataFrame:
    layout = batch.layout
    cluster: tuple[int, ...] = () if layout.cluster is None else (layout.cluster,)
    columns = {"key": cluster} if by_cluster else {"key": layout.id, "cluster": cluster}
    keys = {name: batch.identities(at) for name, at in columns.items() if at}
    if "key" not in keys:  # every row is an example
        keys = {"key": f"{batch.part}: " + pl.Series(batch.chunk.rows).cast(pl.String), **keys}
    keys |= {_LABEL + name: texts for name, texts in row_labels(batch).items()}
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
        for name in _labels_in(keys):
            if len(values := torn.filter(key=example)[_LABEL + name].unique().sort()) > 1:
                raise InputError(
                    f"The example {quoted(example)} has the values {listed(values)} of "
                    f"{quoted(name)}. If ids only restart in each, give --id twice, for "
                    f"{quoted(name)} and the id's column. If each asks the same questions, they "
                    "are not independent: also give the id's column to --cluster."
                )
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
    measures = [each for each in first.options.measures if not each.raw]
    reducers: dict[Measure | None, Reducer] = {None: reducer}
    reducers |= {each: _reducer_of(each, first.options) for each in measures}

    def reduce(batches: Iterator[RowBatch]) -> Iterator[_Piece]:
        for batch in batches:
            batch = choose(batch.examples(values=True))
            if narrowed and batch.layout.candidate:
                batch = batch.where(
                    batch.keys(batch.layout.candidate).is_in(list(names)).to_numpy()
                )
            if len(batch):
                groups, block = _Groups(_key_frame(batch, by_cluster)), batch.losses()
                sides = {}
                for key, own in [(None, block), *measured_losses(batch).items()]:
                    upper, lower = (groups.reduce(reducers[key].combine, s) for s in own.on_grid())
                    sides[key] = upper, lower, own.missing
                raw = {k: groups.reduce(np.fmax, each) for k, each in raw_numbers(batch).items()}
                yield _Piece(groups.keys, batch.layout.names, groups.sizes, sides, raw)

    shape, missing = (len(keys), len(names)), dict.fromkeys(reducers, 0)
    totals = {key: np.zeros((2, *shape), dtype=np.int64) for key in reducers}
    numbers = {each: np.full(shape, np.nan) for each in first.options.measures if each.raw}
    counts = np.zeros(shape, dtype=np.int32)
    for piece in passes.run("Reading results", with_values, reduce):
        down = _positions(keys["key"], piece.keys["key"])[:, None]
        if piece.names:
            cells = down, _positions(names, pl.Series(piece.names))[None, :]
        else:
            cells = down, _positions(names, piece.keys["candidate"])[:, None]
        for key, (above, below, absent) in piece.sides.items():
            for total, side in zip(totals[key], (above, below), strict=True):
                total[cells] = reducers[key].combine(total[cells], side)
            missing[key] += absent
        for key, each in piece.numbers.items():
            numbers[key][cells] = each
        counts[cells] += piece.sizes[:, None]
    if numbers and counts.max() > 1:
        raise _no_one_number(next(iter(numbers)), "mean of repeats")
    runs = np.maximum(counts, counts.max(axis=0) if fill_runs else 1)

    def finished(key: Measure | None) -> Pool:
        (upper, lower), how, due = totals.pop(key), reducers[key], runs
        if key and key.repeats == "all" and len(np.unique(runs[counts > 0])) > 1:
            raise InputError(
                'With repeats = "all", every example needs as many runs as the others: all of '
                "fewer runs pass more easily. Make them equal."
            )
        if key and key.pass_at:
            _check_runs(keys["key"], names, counts, key, first.options)
            due = np.maximum(runs, key.pass_at)
        upper = how.combine(upper, (due - counts) * np.int64(GRID_STEPS))
        upper, lower = how.finish(upper, lower, due)
        absent, shown = int((due - counts).sum()), due if fill_runs else counts
        own_keys = pl.DataFrame() if key else keys
        return Pool(own_keys, tuple(names), upper, lower, shown, missing[key] + absent)

    measured = {each: finished(each) for each in measures}
    return replace(finished(None), measured=measured, numbers=numbers)


def _check_runs(
    keys: pl.Series, names: pl.Series, counts: Counts, measure: Measure, options: ReadOptions
) -> None:
    k, lenient = measure.pass_at or 1, (measure.missing or options.missing) == "worst"
    short = (counts > 0) & (counts < k) & (not lenient or counts.max() < k)
    for row, column in np.argwhere(short)[:1].tolist():
        raise InputError(
            f"--pass-at {k} needs at least {k} runs of each example, but {quoted(names[column])} "
            f"has {counts[row, column]} of {quoted(keys[row])}. Give each run a row with its "
            f"example's id{', or give --missing worst' if counts.max() >= k else ''}."
        )


def _positions(ordered: pl.Series, wanted: pl.Series) -> NDArray[np.intp]:
    found = ordered.search_sorted(wanted).clip(upper_bound=len(ordered) - 1)
    if not (ordered.gather(found) == wanted).all():
        raise changed_while_read()
    return found.to_numpy().astype(np.intp)


def changed_while_read() -> InputError:
    return InputError("The results changed while they were read. Run again once they are complete.")
