"""Gaffke's bound for rows with weights: the least bound that their plain losses give."""

from collections.abc import Callable, Generator, Sequence
from fractions import Fraction
from typing import NamedTuple

from riskcert.bounds.rounding import float_up
from riskcert.certificate.proofs.selection import Counted, Hint
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import Rounded
from riskcert.evidence.weighting import LoggedLosses, WeightedColumn, WeightedLosses, WeightedTable

_MOST_STEPS = 40
# Plain losses are rounded to this, so a search cannot place their bound any closer.
_FINEST = 2.0**-20

Solved = tuple[float, Hint]
Solver = Callable[[Sequence[tuple[Rounded, float]]], list[Solved]]


class Found(NamedTuple):
    """A bound, and the evidence that proves it."""

    upper: float
    record: Counted


Search = Generator[Rounded, Solved, Found]
"""It yields plain losses, and is sent their bound."""


def solve_weighted(table: WeightedTable, surprises: Sequence[float], solve: Solver) -> list[Found]:
    """The searches go step by step together, since `solve` is quicker on many problems at once."""
    problems, losses = list(zip(table.columns, surprises, strict=True)), table.losses
    searches = {
        problem: _scaled(losses, problem[0])
        if isinstance(losses, LoggedLosses)
        else _filled(losses, problem[0])
        for problem in problems
        if problem not in table.solved
    }
    waiting = {problem: next(search) for problem, search in searches.items()}
    while waiting:
        answers = solve([(plain, surprise) for (_, surprise), plain in waiting.items()])
        for problem, answer in zip(list(waiting), answers, strict=True):
            try:
                waiting[problem] = searches[problem].send(answer)
            except StopIteration as end:
                table.solved[problem] = end.value
                del waiting[problem]
    return [table.solved[problem] for problem in problems]


def _scaled(losses: LoggedLosses, column: WeightedColumn) -> Search:
    plain, weighed = losses.plain(*column)
    upper, hint = yield plain
    upper = float_up(max(1 - Fraction(weighed.scale) * (1 - Fraction(upper)), Fraction(0)))
    return Found(upper, Counted(*plain, hint, weighed=weighed))


def _filled(losses: WeightedLosses, column: WeightedColumn) -> Search:
    """The secant method on the fill. It needs no care: only a bound within its fill counts."""

    def attempt(point: float) -> Search:
        plain, weighed = losses.plain(*column, round(point * GRID_STEPS))
        upper, hint = yield plain
        return Found(upper, Counted(*plain, hint, weighed=weighed))

    risk = float(Fraction(*losses.exact_mean(column.candidate)))
    slope = flattest = max(losses.mean_weight(column.candidate), 1 / losses.n)
    point, low, high, last, passed = risk, risk, 1.0, None, []
    for _ in range(_MOST_STEPS):
        point = round(point * GRID_STEPS) / GRID_STEPS
        found = yield from attempt(point)
        gap = found.upper - point
        passed += [found] * (gap <= 0)
        low, high = (low, point) if gap <= 0 else (point, high)
        if last and point != last[0]:
            slope = min(max((last[1] - gap) / (point - last[0]), flattest / 4), 1.0)
        last, root = (point, gap), min(point + gap / slope, 1.0)
        # Few knots give a rough bound in any case.
        tolerance = max((root - risk) / (8 * column.knots), _FINEST / slope)
        if high - max(low, root if gap <= 0 else low) <= 2 * tolerance:
            break
        point = root + tolerance if low < root + tolerance < high else (low + high) / 2
    return min(passed, key=lambda each: each.upper) if passed else (yield from attempt(1.0))
