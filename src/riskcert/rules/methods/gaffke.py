"""Gaffke's bound for each candidate, and how finely each one's losses are kept for it."""

import functools
import operator
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from riskcert.bounds.gaffke import gaffke_upper
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import down, up
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.proofs.selection import Counted, Hint
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import Histogram, Rounded, RoundedTable
from riskcert.evidence.tally import Tally
from riskcert.rules.methods.bound import Bound, Floats, Method, Statistics

# On continuous losses these widen the margin by about 1%, 3% and 11%.
_KNOTS_FOR_BEST, _KNOTS_FOR_NEXT, _KNOTS_FOR_REST = 1024, 128, 32
NEAR_THE_LEAD = 10


class Gaffke(Bound):
    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        return np.array([upper for upper, _ in _solved(method, side, of)])


def coarse(losses: Tally | Histogram) -> RoundedTable:
    """Every candidate on few knots. Rounding further up costs no δ."""
    histogram = Histogram.of(losses)
    everyone = np.arange(len(histogram.sums))
    return RoundedTable(losses.n, histogram.rounded(everyone, _KNOTS_FOR_REST))


def sharpened(
    table: RoundedTable, losses: Tally | Histogram, leaders: Sequence[int]
) -> RoundedTable:
    """The table, with more knots for the `leaders`, and most for the first."""
    histogram, columns = Histogram.of(losses), list(table.columns)
    for some, most in ((leaders[:1], _KNOTS_FOR_BEST), (leaders[1:], _KNOTS_FOR_NEXT)):
        for at, column in zip(some, histogram.rounded(np.array(some, int), most), strict=True):
            columns[at] = column
    return RoundedTable(table.n, columns)


def records(method: Method, side: Side, of: Statistics, in_parts: Sequence[bool]) -> list[Counted]:
    """Each candidate's evidence. The verifier also replays the parts of those `in_parts`."""
    columns = _columns(of)
    if not of.n:
        return [Counted(*column) for column in columns]
    shown = [column for column, wanted in zip(columns, in_parts, strict=True) if wanted]
    unpaid = iter(solve_each(shown, np.zeros(len(shown)), method.shares[side]))
    return [
        Counted(*column, hint, next(unpaid)[1] if wanted else Hint())
        for column, (_, hint), wanted in zip(
            columns, _solved(method, side, of), in_parts, strict=True
        )
    ]


def _columns(of: Statistics) -> Sequence[Rounded]:
    assert isinstance(of.tally, RoundedTable), "Gaffke's bound needs whole counts"
    return of.tally.columns


def _solved(method: Method, side: Side, of: Statistics) -> list[tuple[float, Hint]]:
    return solve_each(_columns(of), of.kl, method.shares[side])


def solve_each(columns: Sequence[Rounded], kl: Floats, delta: float) -> list[tuple[float, Hint]]:
    """Equal problems are solved once. Each is padded by its own size, whatever the others are."""
    problems = list(zip(columns, priced_budget(kl, 1.0, delta).tolist(), strict=True))
    by_width = defaultdict(list)
    for problem in dict.fromkeys(problems):
        by_width[1 << (len(problem[0].knots) - 1).bit_length()].append(problem)
    answers: dict[tuple[Rounded, float], tuple[float, Hint]] = {}
    for width, alike in by_width.items():
        answers.update(zip(alike, _of_one_width(tuple(alike), width), strict=True))
    return [answers[problem] for problem in problems]


@functools.lru_cache(maxsize=8)  # a bound is asked for again with its parts, and for its record
def _of_one_width(
    problems: tuple[tuple[Rounded, float], ...], width: int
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
