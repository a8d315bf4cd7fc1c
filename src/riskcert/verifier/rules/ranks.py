"""Replays ranks: each listed win at its own step of Holm's procedure, and all that follows."""

import bisect

from flint import arb

from riskcert.certificate.families import CANDIDATES
from riskcert.certificate.proofs.ranks import RankProof, Win
from riskcert.certificate.proofs.selection import Counted
from riskcert.verifier.arithmetic import log_binomial_tail
from riskcert.verifier.methods.gaffke import check_counts, gaffke_upper
from riskcert.verifier.replay import Proved, Replay, Shares, require

_STEPS = 2**30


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
    # Bit j of below[i] says that i is shown to be better than j, and the reverse for above.
    below, above = [0] * count, [0] * count
    open_pairs = proof.tried * (proof.tried - 1)
    for win in proof.wins:
        require(win.better < win.worse < count, "a win does not fit the order of the candidates")
        require(
            _is_shown(win, proof, shares["pairs"] / open_pairs),
            f"{proof.names[win.better]!r} is not shown to beat {proof.names[win.worse]!r}",
        )
        leaders, trailers = above[win.better] | 1 << win.better, below[win.worse] | 1 << win.worse
        for at in range(count):
            if leaders >> at & 1:
                open_pairs -= (trailers & ~below[at]).bit_count()
                below[at] |= trailers
            elif trailers >> at & 1:
                above[at] |= leaders
    proved = (
        Proved(
            empirical_risk=arb(1 + bisect.bisect_left(totals, total)),
            upper=arb(count - beaten.bit_count()),
            lower=arb(1 + beaten_by.bit_count()),
            steps=list,
        )
        for total, beaten, beaten_by in zip(totals, below, above, strict=True)
    )
    return Replay(
        tuple(proved),
        recomputed=("each test of a pair, at its step of Holm's procedure", "each range of ranks"),
        statistics=("n, and the integer summaries of the candidates and their pairs",),
    )


def _is_shown(win: Win, proof: RankProof, level: arb) -> bool:
    if isinstance(win.paired, Counted):
        check_counts(win.paired, proof.n, proof.names[win.better])
        return bool(gaffke_upper(win.paired, level) < 0.5)
    wins, losses = win.paired
    return losses < wins <= proof.n - losses and bool(
        log_binomial_tail(losses, wins + losses, arb(0.5))[0] <= level.log()
    )
