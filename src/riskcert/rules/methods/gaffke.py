"""Gaffke's bound for each candidate, and how finely each one's losses are kept for it."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from riskcert.bounds.gaffke import gaffke_upper
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import down, up
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.proofs.selection import Counted, Hint
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import Histogram, Rounded, RoundedTable
from riskcert.evidence.summary import Losses
from riskcert.evidence.weighting import WeightedColumn, WeightedTable, WithWeights
from riskcert.rules.methods.bound import Asked, Bound, Evidence, Floats, Method, Statistics
from riskcert.rules.methods.weighted import Found, solve_weighted

# On continuous losses these widen the margin by about 1%, 3% and 11%.
_KNOTS_FOR_BEST, _KNOTS_FOR_NEXT, _KNOTS_FOR_REST = 1024, 128, 32
NEAR_THE_LEAD = 10

Table = RoundedTable | WeightedTable


class Gaffke(Bound):
    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        return self.evaluate_each([(method, side, of)])[0]

    def evaluate_each(self, asked: Sequence[Asked]) -> list[Floats]:
        found = _found([(of.tally, of.kl, method.shares[side]) for method, side, of in asked])
        return [np.array([each.upper for each in own]) for own in found]


def coarse(losses: Losses) -> Table:
    """Every candidate on few knots. Rounding further up costs no δ."""
    if isinstance(losses, WithWeights):
        return WeightedTable(
            losses, [WeightedColumn(at, _KNOTS_FOR_REST) for at in range(losses.width)]
        )
    histogram = Histogram.of(losses)
    everyone = np.arange(len(histogram.sums))
    return RoundedTable(losses.n, histogram.rounded(everyone, _KNOTS_FOR_REST))


def sharpened(table: Table, losses: Losses, leaders: Sequence[int]) -> Table:
    """The table, with more knots for the `leaders`, and most for the first."""
    columns: list[Any] = list(table.columns)
    for some, most in ((leaders[:1], _KNOTS_FOR_BEST), (leaders[1:], _KNOTS_FOR_NEXT)):
        finer: Sequence[Rounded | WeightedColumn] = (
            [WeightedColumn(at, most) for at in some]
            if isinstance(losses, WithWeights)
            else Histogram.of(losses).rounded(np.array(some, int), most)
        )
        for at, column in zip(some, finer, strict=True):
            columns[at] = column
    if isinstance(table, WeightedTable):
        return WeightedTable(table.losses, columns, table.solved)
    return RoundedTable(table.n, columns, table.solved)


def records(method: Method, side: Side, of: Statistics, in_parts: Sequence[bool]) -> list[Counted]:
    """Each candidate's evidence. The verifier also replays the parts of those `in_parts`."""
    table = of.tally
    assert isinstance(table, Table)
    if isinstance(table, RoundedTable) and not of.n:
        return [Counted(*column) for column in table.columns]
    delta, shown = method.shares[side], np.flatnonzero(in_parts)
    paid, unpaid = _found(
        [(table, of.kl, delta), (table.select(shown), np.zeros(len(shown)), delta)]
    )
    found = [each.record for each in paid]
    for at, (_, other) in zip(shown.tolist(), unpaid, strict=True):
        if (weighed := found[at].weighed) == other.weighed or weighed is None:
            found[at] = replace(found[at], hint_without_kl=other.hint)
        else:
            found[at] = replace(found[at], weighed=replace(weighed, without_kl=other))
    return found


def _found(asked: Sequence[tuple[Evidence | None, Floats, float]]) -> list[list[Found]]:
    """For each table, KL and δ. A table keeps its answers, since its records need them again."""
    priced = []
    for table, kl, delta in asked:
        assert isinstance(table, Table), "Gaffke's bound needs whole counts"
        priced.append((table, priced_budget(kl, 1.0, delta).tolist()))
    fresh = [
        (table, problem)
        for table, surprises in priced
        if isinstance(table, RoundedTable)
        for problem in zip(table.columns, surprises, strict=True)
        if problem not in table.solved
    ]
    answers = _solve([problem for _, problem in fresh])
    for (table, problem), (upper, hint) in zip(fresh, answers, strict=True):
        table.solved[problem] = Found(upper, Counted(*problem[0], hint))
    return [
        solve_weighted(table, surprises, _solve)
        if isinstance(table, WeightedTable)
        else [table.solved[problem] for problem in zip(table.columns, surprises, strict=True)]
        for table, surprises in priced
    ]


def solve_each(columns: Sequence[Rounded], kl: Floats, delta: float) -> list[tuple[float, Hint]]:
    return _solve(list(zip(columns, priced_budget(kl, 1.0, delta).tolist(), strict=True)))


def _solve(problems: Sequence[tuple[Rounded, float]]) -> list[tuple[float, Hint]]:
    """Equal problems are solved once. Each is padded by its own size, whatever the others are."""
    by_width = defaultdict(list)
    for problem in dict.fromkeys(problems):
        by_width[1 << (len(problem[0].knots) - 1).bit_length()].append(problem)
    answers: dict[tuple[Rounded, float], tuple[float, Hint]] = {}
    for width, alike in by_width.items():
        answers.update(zip(alike, _of_one_width(alike, width), strict=True))
    return [answers[problem] for problem in problems]


def _of_one_width(
    problems: Sequence[tuple[Rounded, float]], width: int
) -> list[tuple[float, Hint]]:
    knots, counts = np.zeros((2, len(problems), width))
    excess, scatter, surprise = np.zeros((3, len(problems)))
    for at, (column, surprise[at]) in enumerate(problems):
        knots[at, : len(column.knots)], counts[at, : len(column.knots)] = column[:2]
        excess[at] = sum(map(operator.mul, column.knots, column.counts)) - column.total
        scatter[at] = column.scatter
    uppers, sums, taken_back = gaffke_upper(
        knots / GRID_STEPS, counts, surprise, down(excess / GRID_STEPS), up(scatter / GRID_STEPS)
    )
    hints = (
        Hint(back, point, tilt, step, int(terms)) if terms else Hint(back)
        for back, (point, tilt, step, terms) in zip(
            taken_back.tolist(), np.column_stack(sums).tolist(), strict=True
        )
    )
    return list(zip(uppers.tolist(), hints, strict=True))
