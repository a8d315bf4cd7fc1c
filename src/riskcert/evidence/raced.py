"""The table that a race leaves: the first rows of a shuffle, where what was not scored is unknown.

An unknown result counts against its candidate, as a missing one does. So this is an ordinary table
of all who started, and a survivor's bound from it is the one that scoring everybody would give.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import Count, Record, Scale
from riskcert.chance import in_id_order, lottery, text_keys
from riskcert.evidence.blocks import LossBlock, to_block
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.queries import ask, missing_premises
from riskcert.evidence.table import LocalRows, LossTable
from riskcert.messages import say

Positions = NDArray[np.intp]

_CELLS_AT_ONCE = 2**20


def shuffled_units(count: int, seed: int) -> Positions:
    """By the lottery that sets units aside for a prior, so that those come first."""
    return np.argsort(lottery(text_keys(map(str, range(count))), seed))


@dataclass(frozen=True)
class Course:
    """Results that can be looked up. `table` describes them, and its own rows are not used.

    `order` has the units as they are raced, and `fetch` gives some units' results in some columns.
    """

    table: LossTable
    order: Positions
    fetch: Callable[[Positions, Positions], LossBlock]

    @classmethod
    def of_table(cls, table: LossTable, seed: int) -> Self:
        """A finished table, held in memory, with its units in the order of their ids."""
        answers = ask(table, [lambda _, block: [block]])
        blocks: list[LossBlock] = answers.summaries[0]
        sides = [(b.upper, b.lower) if answers.zero_one else b.on_grid() for b in blocks]
        upper, lower = map(np.concatenate, zip(*sides, strict=True))
        ids = [each for block in blocks if block.ids is not None for each in block.ids]
        rows = in_id_order(ids) if ids else np.arange(len(upper))
        steps = max(block.steps for block in blocks)

        def fetch(units: Positions, columns: Positions) -> LossBlock:
            cells = np.ix_(rows[units], columns)
            return LossBlock(upper[cells], lower[cells], steps)

        premises = (*table.premises, *missing_premises(answers.missing))
        return cls(replace(table, premises=premises), shuffled_units(len(rows), seed), fetch)

    def raced(self, reached: Positions) -> LossTable:
        """The table in which each column is known on the first rows that it has `reached`."""
        width = len(reached)
        cuts = sorted(
            {*range(0, reached.max(), max(_CELLS_AT_ONCE // width, 1)), *reached.tolist()}
        )

        def blocks() -> Iterator[LossBlock]:
            for start, stop in itertools.pairwise(cuts):
                units, columns = self.order[start:stop], np.flatnonzero(reached >= stop)
                known = self.fetch(units, columns)
                upper = np.full((len(units), width), known.steps, dtype=known.upper.dtype)
                lower = np.zeros_like(upper)
                upper[:, columns], lower[:, columns] = known.upper, known.lower
                ids = list(map(str, units.tolist()))
                yield LossBlock(upper, lower, known.steps, known.missing, ids)

        return replace(self.table, rows=LocalRows(blocks), reopen=None)


class Entries(Record, frozen=True, kw_only=True):
    """Who is raced on what, by position. It holds no candidate and no example.

    `units` numbers each example's unit, with -1 for a copy that is left out. It is empty where each
    example is one. Examples `against` the claim repeat an earlier one, and are never scored.
    Clusters are `unasked` if the user named none, and the examples' fields showed them.
    """

    names: tuple[str, ...]
    examples: Count
    runs: Count
    scale: Scale
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    worst_run: bool = False
    cluster: str | None = None
    duplicates: str | None = None
    units: tuple[int, ...] = ()
    against: tuple[Count, ...] = ()
    unasked: bool = False


class Scorecard:
    """The result of each call, under a key that numbers it. NaN is a call that gave none.

    `failed` has the calls that stopped the race, which may have been made again since.
    """

    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.told: dict[int, float] = {}
        self.failed: set[int] = set()
        self._shape = entries.examples, entries.runs, len(entries.names)
        units = np.array(entries.units or range(entries.examples))
        self._members = np.argsort(units, kind="stable")[np.count_nonzero(units < 0) :]
        self.sizes = np.bincount(units[self._members])
        self._firsts = np.cumsum(self.sizes) - self.sizes
        self.is_scored = (units >= 0) & ~np.isin(np.arange(len(units)), entries.against)

    def key(self, candidate: int, example: int, run: int) -> int | None:
        """None for a call that is no part of the race."""
        examples, runs, width = self._shape
        if 0 <= candidate < width and 0 <= example < examples and 0 <= run < runs:
            return (example * runs + run) * width + candidate
        return None

    def calls(self, keys: list[int]) -> Iterator[tuple[int, int, int]]:
        """The candidate, example and run of each key."""
        examples, runs, candidates = np.unravel_index(np.array(keys, dtype=np.intp), self._shape)
        return zip(candidates.tolist(), examples.tolist(), runs.tolist(), strict=True)

    def examples_of(self, units: Positions) -> Positions:
        sizes = self.sizes[units]
        offsets = np.repeat(self._firsts[units] - (np.cumsum(sizes) - sizes), sizes)
        examples: Positions = self._members[offsets + np.arange(len(offsets))]
        return examples

    def keys(self, units: Positions, columns: Positions) -> list[int]:
        """Of the calls that these results need, example by example."""
        examples = self.examples_of(units)
        cells = np.ix_(examples[self.is_scored[examples]], np.arange(self.entries.runs), columns)
        keys: list[int] = np.ravel_multi_index(cells, self._shape).ravel().tolist()
        return keys

    def block(self, units: Positions, columns: Positions) -> LossBlock:
        """Runs are reduced to their example, and examples to their unit, rounding outward."""
        entries, scored = self.entries, self.is_scored[self.examples_of(units)]
        told = np.fromiter(map(self.told.__getitem__, self.keys(units, columns)), np.float64)
        values = np.full((len(scored), entries.runs, len(columns)), math.nan)
        values[scored] = told.reshape(-1, *values.shape[1:])
        calls = to_block(values.reshape(-1, len(columns)), entries.scale, allow_missing=True)
        sides = [side.reshape(values.shape) for side in calls.on_grid()]
        sizes = self.sizes[units]
        upper, lower = (
            np.add.reduceat(
                side.max(axis=1) if entries.worst_run else side.sum(axis=1), sizes.cumsum() - sizes
            )
            for side in sides
        )
        counts = sizes[:, None] * (1 if entries.worst_run else entries.runs)
        return LossBlock.from_grid(-(-upper // counts), lower // counts, int(np.isnan(told).sum()))

    def course(self) -> Course:
        entries, scale = self.entries, self.entries.scale
        options = ReadOptions(
            direction="scores" if scale.scores else "losses", loss_range=(scale.low, scale.high)
        )
        table = LossTable(
            names=entries.names,
            scale=scale,
            rows=LocalRows(tuple),
            options=options,
            unit="example" if entries.cluster is None else "cluster",
            averaged=entries.cluster is not None or (entries.runs > 1 and not entries.worst_run),
            premises=tuple(self._premises()),
            doubts=tuple(self._doubts()),
            columns=Columns(entries.names),
        )
        return Course(table, shuffled_units(len(self.sizes), entries.seed), self.block)

    def _premises(self) -> Iterator[Premise]:
        entries = self.entries
        if entries.runs > 1:
            yield Premise("repeats-worst" if entries.worst_run else "repeats-mean")
        if entries.cluster is not None:
            yield premise("clusters", column=entries.cluster)
        if entries.duplicates:
            yield Premise("equal-copies" if entries.duplicates == "copies" else "equal-independent")

    def _doubts(self) -> Iterator[Doubt]:
        if self.entries.unasked:
            text = (
                "Different examples share values of {name!r}, so each value counts once, as a "
                'cluster. If the examples are independent, give duplicates="independent".'
            )
            yield Doubt(say(text, name=self.entries.cluster))
        if self.entries.against:
            text = (
                "Examples that equal an earlier one ({count}) count as the worst result, which "
                'holds whether or not they are copies. Give duplicates="copies" to count each '
                'once, or duplicates="independent" if separate draws can be equal.'
            )
            yield Doubt(say(text, count=len(self.entries.against)))
