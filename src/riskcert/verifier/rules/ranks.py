"""Replays ranks: each listed win at its own step of Holm's procedure, and all that follows."""

import bisect
import math
from collections.abc import Callable
from functools import partial

from flint import arb

from riskcert.certificate.families import CANDIDATES
from riskcert.certificate.proofs.ranks import Powers, RankProof, Sweep, Win
from riskcert.certificate.proofs.selection import Counted
from riskcert.verifier.arithmetic import log_binomial_tail
from riskcert.verifier.methods.gaffke import check_counts, gaffke_upper
from riskcert.verifier.replay import Proved, Replay, Shares, require

_STEPS, _POWER_STEPS = 2**30, 2**20


def replay_ranks(proof: RankProof, shares: Shares) -> Replay:
    count, totals = proof.quantity.among, proof.totals
    require(proof.family == CANDIDATES, "the ranks are not those of a table's candidates")
    require(
        2 <= count == len(set(proof.names)) == len(proof.names) == len(totals) <= proof.tried,
        "the candidates do not add up",
    )
    require(
        list(totals) == sorted(totals) and totals[-1] <= proof.n * _STEPS,
        "the candidates' total losses are out of order or out of range",
    )
    known = _Order(proof, shares["pairs"])
    for sweep in proof.sweeps:
        require(
            all(known.passes(partial(_sign_test, *each, proof.n)) for each in sweep.closest),
            "the closest candidates of a sweep are not shown to beat their rivals",
        )
        for at, beaten in enumerate(_rows(sweep, totals)):
            known.below[at] |= beaten
    for win in proof.wins:
        require(win.better < win.worse < count, "a win does not fit the order of the candidates")
        require(
            known.passes(partial(_is_shown, win, proof)),
            f"{proof.names[win.better]!r} is not shown to beat {proof.names[win.worse]!r}",
        )
        known.below[win.better] |= 1 << win.worse
    known.close()
    bits = [f"{beaten:0{count}b}" for beaten in known.below]
    above = [column.count("1") for column in zip(*bits, strict=True)][::-1]
    proved = (
        Proved(
            empirical_risk=arb(1 + bisect.bisect_left(totals, total)),
            upper=arb(count - beaten.bit_count()),
            lower=arb(1 + beaten_by),
            steps=list,
        )
        for total, beaten, beaten_by in zip(totals, known.below, above, strict=True)
    )
    return Replay(
        tuple(proved),
        recomputed=("each test of a pair, at its step of Holm's procedure", "each range of ranks"),
        statistics=("n, and the integer summaries of the candidates and their pairs",),
    )


class _Order:
    """Bit j of `below[i]` says that i is shown to be better than j, which stands after it."""

    def __init__(self, proof: RankProof, delta: arb) -> None:
        self.below = [0] * len(proof.names)
        self._pairs, self._delta = proof.tried * (proof.tried - 1), delta
        self._level = delta / self._pairs

    def passes(self, test: Callable[[arb], bool]) -> bool:
        """The level only rises, so it is brought up to date only for a test that needs it."""
        if test(self._level):
            return True
        self.close()
        return test(self._level)

    def close(self) -> None:
        below = self.below
        onward = [0] * (len(below) + 1)  # all that those from a place on are better than
        for at in reversed(range(len(below))):
            rivals = below[at]
            while rivals and onward[first := _lowest(rivals)] & ~below[at]:
                below[at] |= below[first]
                rivals &= ~(below[first] | 1 << first)
            onward[at] = onward[at + 1] | below[at]
        self._level = self._delta / (self._pairs - sum(map(int.bit_count, below)))


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _rows(sweep: Sweep, totals: tuple[int, ...]) -> list[int]:
    """A pair's wins less its losses are at most the gap between its totals."""
    rows = [int(text, 16) << at for at, text in enumerate(sweep.beaten, 1)]
    require(
        len(rows) == len(totals) and 0 < max(rows) < 1 << len(totals),
        "a sweep does not fit the order of the candidates",
    )
    lead = min((wins - losses for wins, losses in sweep.closest), default=math.inf) * _STEPS
    require(
        all(totals[_lowest(row)] - totals[at] >= lead for at, row in enumerate(rows) if row),
        "a sweep has a pair that is closer than its closest",
    )
    return rows


def _is_shown(win: Win, proof: RankProof, level: arb) -> bool:
    if win.paired is None:
        return win.powers is not None and _by_powers(win, win.powers, proof, level)
    require(win.powers is None, "a win has two kinds of evidence")
    if isinstance(win.paired, Counted):
        check_counts(win.paired, proof.n, proof.names[win.better])
        return bool(gaffke_upper(win.paired, level) < 0.5)
    return _sign_test(*win.paired, proof.n, level)


def _sign_test(wins: int, losses: int, n: int, level: arb) -> bool:
    return losses < wins <= n - losses and bool(
        log_binomial_tail(losses, wins + losses, arb(0.5))[0] <= level.log()
    )


def _by_powers(win: Win, powers: Powers, proof: RankProof, level: arb) -> bool:
    """A rival is taken at its best, so the differences add up to at least what the totals say."""
    gap = (proof.totals[win.better] - proof.totals[win.worse]) * _POWER_STEPS
    require(
        (powers.sums[0] + 4 * proof.n) * _STEPS >= gap,
        "a win has a wider lead than the candidates' total losses allow",
    )
    return bool(_tail(powers, proof.n) < level)


def _tail(powers: Powers, n: int) -> arb:
    """At least the p-value of Gaffke's test. `riskcert.bounds.powers` has the argument."""
    s, (p1, p2, p3, p4, p5, p6) = arb(powers.tilt), powers.sums
    rest = 1 - s
    series = (p6 + 128 * n) * (s / (7 * rest) + arb(1) / 6)
    for k, own in ((5, p5), (4, p4), (3, p3), (2, p2), (1, p1)):
        series = series * s + arb(own + (n << k + 1)) / k
    spread = p2 - 8 * n + s * (2 * (p3 - 16 * n) + s * (3 * (p4 - 32 * n) + s * 4 * (p5 - 64 * n)))
    sharpness = 2 * arb.pi() * s * s * (spread / _POWER_STEPS * rest * rest - 0.5)
    moment = (series * s / _POWER_STEPS).exp()
    return moment / sharpness.sqrt() if sharpness > 1 else moment
