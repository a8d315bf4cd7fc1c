"""A range of ranks for every candidate, from tests of all ordered pairs with Holm's steps.

Say that m of the statements "i is no better than j" are true. With probability 1 − δ none of them
is refuted at the level δ/m. On that event each win is real, and so is each that follows from a
chain of wins. At least m pairs then stay open, so a test at δ over the open pairs is sound again.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import LIBM, up
from riskcert.bounds.signs import sign_test
from riskcert.certificate.proofs.ranks import Rank, RankProof, Win
from riskcert.certificate.proofs.selection import Counted
from riskcert.certificate.quantities import Mean
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.pairs import Pairs
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.methods.gaffke import solve_each

Relation = NDArray[np.bool_]
Evidence = Callable[[int, int], tuple[int, int] | Counted]
Test = Callable[[Relation, float], tuple[Relation, Evidence]]
"""From the pairs to try and the log of how many are open, to the wins and their evidence."""

# Rounding further up costs no δ, so a clear win is solved and stored on few knots.
_FEW_KNOTS, _MANY_KNOTS = 16, 256


def argue_ranks(pairs: Pairs, mean: Mean, delta: float, *, tried: int, top: int) -> Argument:
    count, totals = len(pairs.names), pairs.totals.tolist()
    order = sorted(range(count), key=lambda at: (totals[at], pairs.names[at]))
    places = np.argsort(order).tolist()
    test = (_gaffke_test if pairs.against else _sign_test)(pairs, delta)
    # Only one that did better on the sample can win, so no chain of wins returns to its start.
    ahead = pairs.totals[:, None] < pairs.totals
    beats = np.zeros_like(ahead)
    wins: list[Win] = []
    while True:
        price = up(math.log(tried * (tried - 1) - int(beats.sum())), LIBM + 1)
        won, evidence = test(ahead & ~beats, price)
        if not won.any():
            break
        beats, chained = _closed(beats | won)
        needed = sorted((places[i], places[j]) for i, j in np.argwhere(won & ~chained).tolist())
        wins += (Win(i, j, evidence(order[i], order[j])) for i, j in needed)

    proof = RankProof(
        quantity=Rank(mean, count),
        n=pairs.n,
        tried=tried,
        top=top,
        names=tuple(pairs.names[at] for at in order),
        totals=tuple(totals[at] for at in order),
        wins=tuple(wins),
    )
    ranks = np.stack([1 + ahead.sum(axis=0), 1 + beats.sum(axis=0), count - beats.sum(axis=1)])
    figures = (Figures(seen, (worst,), lower=best) for seen, best, worst in ranks.T[order].tolist())
    return Argument.of(proof, {"pairs": delta}, figures)


def _closed(beats: Relation) -> tuple[Relation, Relation]:
    """All the wins that follow, and those of them that follow from a chain of others."""
    while True:
        steps = beats.astype(np.float32)
        chained = steps @ steps > 0
        if not (chained & ~beats).any():
            return beats, chained
        beats = beats | chained


def _sign_test(pairs: Pairs, delta: float) -> Test:
    wins, losses = pairs.signs()

    def test(tried: Relation, price: float) -> tuple[Relation, Evidence]:
        won = tried & (wins > losses)
        surprise = float(priced_budget(price, 1.0, delta))
        won[won] = sign_test(wins[won].astype(float), losses[won].astype(float), surprise)
        return won, lambda i, j: (wins.item(i, j), losses.item(i, j))

    return test


def _gaffke_test(pairs: Pairs, delta: float) -> Test:
    def test(tried: Relation, price: float) -> tuple[Relation, Evidence]:
        won, hopeful, found = np.zeros_like(tried), tried.copy(), {}
        for knots in (_FEW_KNOTS, _MANY_KNOTS):
            contests = np.argwhere(hopeful.T)[:, ::-1].tolist()
            columns = [
                column
                for rival in np.flatnonzero(hopeful.any(axis=0)).tolist()
                for column in pairs.differences(rival).rounded(
                    hopeful[:, rival].nonzero()[0], knots
                )
            ]
            solved = solve_each(columns, np.full(len(columns), price), delta)
            for (i, j), column, (upper, hint) in zip(contests, columns, solved, strict=True):
                won[i, j], found[i, j] = upper < 0.5, Counted(*column, hint)
                # More knots never take off half of the margin.
                hopeful[i, j] = 0.5 <= upper < 1 - column.total / (pairs.n * GRID_STEPS)
        return won, lambda i, j: found[i, j]

    return test
