"""A range of ranks for every candidate, from tests of all ordered pairs with Holm's steps.

Say that m of the statements "i is no better than j" are true. With probability 1 − δ none of them
is refuted at the level δ/m. On that event each win is real, and so is each that follows from a
chain of wins. At least m pairs then stay open, so a test at δ over the open pairs is sound again.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.moments import priced_budget
from riskcert.bounds.powers import log_tail_floor, log_tail_up
from riskcert.bounds.rounding import LIBM, down, up
from riskcert.bounds.signs import sign_test
from riskcert.certificate.proofs.ranks import Powers, Rank, RankProof, Sweep, Win
from riskcert.certificate.proofs.selection import Counted
from riskcert.certificate.quantities import Mean
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import Whole
from riskcert.evidence.pairs import POWER_BITS, ContestQuery, Differences, Pairs
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.methods.gaffke import solve_each

Relation = NDArray[np.bool_]
"""Rows and columns are places in the sample's order."""
Evidence = Callable[[Relation], Iterable[Win | Sweep]]
Test = Callable[[Relation, float], tuple[Relation, Evidence]]
"""From the pairs to try and the log of how many are open, to the wins and evidence for any."""
Reader = Callable[[ContestQuery], Differences]

# Rounding further up costs no δ, so a clear win is solved and stored on few knots.
_FEW_KNOTS, _MANY_KNOTS = 16, 256


def argue_ranks(
    pairs: Pairs, read: Reader, mean: Mean, delta: float, *, tried: int, top: int
) -> Argument:
    """`read` goes through the rows again, for the few pairs that are too close to call."""
    count, totals = len(pairs.names), pairs.totals.tolist()
    order = sorted(range(count), key=lambda at: (totals[at], pairs.names[at]))
    names = tuple(pairs.names[at] for at in order)
    # Only one that did better on the sample can win, so no chain of wins returns to its start.
    ahead = pairs.totals[order, None] < pairs.totals[order]
    if pairs.is_plain:
        wins, losses = (each[np.ix_(order, order)] for each in pairs.signs())
        test = _sign_test(wins, losses, delta)
    else:
        sums = pairs.power_sums()[:, order][:, :, order]
        test = _GaffkeTest(sums, pairs.n, ahead, names, read, delta)
    beats = np.zeros_like(ahead)
    shown: list[Win | Sweep] = []
    while True:
        price = up(math.log(tried * (tried - 1) - int(beats.sum())), LIBM + 1)
        won, evidence = test(ahead & ~beats, price)
        if not won.any():
            break
        beats, chained = _closed(beats | won)
        shown += evidence(won & ~chained)

    proof = RankProof(
        quantity=Rank(mean, count),
        n=pairs.n,
        tried=tried,
        top=top,
        names=names,
        totals=tuple(totals[at] for at in order),
        wins=tuple(each for each in shown if isinstance(each, Win)),
        sweeps=tuple(each for each in shown if isinstance(each, Sweep)),
    )
    ranks = np.stack([1 + ahead.sum(axis=0), 1 + beats.sum(axis=0), count - beats.sum(axis=1)])
    figures = (Figures(seen, (worst,), lower=best) for seen, best, worst in ranks.T.tolist())
    return Argument.of(proof, {"pairs": delta}, figures)


def _closed(beats: Relation) -> tuple[Relation, Relation]:
    """All the wins that follow, and those of them that follow from a chain of others."""
    while True:
        steps = beats.astype(np.float32)
        chained = steps @ steps > 0
        if not (chained & ~beats).any():
            return beats, chained
        beats = beats | chained


def _sign_test(wins: Whole, losses: Whole, delta: float) -> Test:
    def test(tried: Relation, price: float) -> tuple[Relation, Evidence]:
        won = tried & (wins > losses)
        surprise = float(priced_budget(price, 1.0, delta))
        won[won] = sign_test(wins[won].astype(float), losses[won].astype(float), surprise)
        return won, sweep

    def sweep(needed: Relation) -> list[Sweep]:
        own = np.stack([wins[needed], losses[needed]])
        own = own[:, np.lexsort((-own[1], own[0]))]
        closest = own[:, np.diff(np.maximum.accumulate(own[1]), prepend=-1) > 0]
        rows = enumerate(np.packbits(needed, axis=1, bitorder="little"), 1)
        beaten = (f"{int.from_bytes(row.tobytes(), 'little') >> skip:x}" for skip, row in rows)
        return [Sweep(tuple(map(tuple, closest.T.tolist())), tuple(beaten))]

    return test


class _GaffkeTest:
    """Sums of powers settle nearly every pair. Once they gain no more, the rest get histograms."""

    def __init__(
        self,
        sums: Whole,
        n: int,
        ahead: Relation,
        names: tuple[str, ...],
        read: Reader,
        delta: float,
    ) -> None:
        self._sums, self._n, self._names, self._read, self._delta = sums, n, names, read, delta
        error, unit = n * 2 ** np.arange(2, 8)[:, None], 2.0**-POWER_BITS
        least, most = down((sums[:, ahead] - error) * unit), up((sums[:, ahead] + error) * unit)
        self._most, self._tilts, self._floor = np.zeros((3, *ahead.shape))
        self._most[ahead], self._tilts[ahead] = log_tail_up(least, most)
        self._floor[ahead] = log_tail_floor(least, most)

    def __call__(self, tried: Relation, price: float) -> tuple[Relation, Evidence]:
        level = -float(priced_budget(price, 1.0, self._delta))
        won, close = tried & (self._most < level), tried & ~(self._floor > level)
        if won.any() or not close.any():
            return won, self._by_powers
        contests = np.argwhere(close).tolist()
        named = tuple((self._names[i], self._names[j]) for i, j in contests)
        differences, found = self._read(ContestQuery(named)), {}
        hopeful = np.ones(len(contests), dtype=bool)
        for knots in (_FEW_KNOTS, _MANY_KNOTS):
            columns = differences.rounded(asked := np.flatnonzero(hopeful), knots)
            solved = solve_each(columns, np.full(len(columns), price), self._delta)
            for at, column, (upper, hint) in zip(asked.tolist(), columns, solved, strict=True):
                i, j = contests[at]
                won[i, j], found[i, j] = upper < 0.5, Win(i, j, Counted(*column, hint))
                # More knots never take off half of the margin.
                hopeful[at] = 0.5 <= upper < 1 - column.total / (self._n * GRID_STEPS)
        return won, lambda needed: (found[i, j] for i, j in np.argwhere(needed).tolist())

    def _by_powers(self, needed: Relation) -> Iterable[Win]:
        tilts, sums = self._tilts[needed].tolist(), self._sums[:, needed].T.tolist()
        for (i, j), tilt, own in zip(np.argwhere(needed).tolist(), tilts, sums, strict=True):
            yield Win(i, j, powers=Powers(tilt, tuple(own)))
