"""Replays a threshold's test of its target, from the counts at that threshold."""

import math
from collections.abc import Sequence

from flint import arb, arb_poly, ctx

from riskcert.certificate.proofs.thresholds import Cut, ThresholdProof
from riskcert.certificate.quantities import Mean
from riskcert.certificate.records import Scale
from riskcert.verifier import defaults
from riskcert.verifier.arithmetic import binomial_upper
from riskcert.verifier.replay import Proved, Replay, Shares, require


def replay_threshold(proof: ThresholdProof, shares: Shares) -> Replay:
    quantity, cut, share = proof.quantity, proof.chosen, shares["target"]
    scores = quantity.rate not in ("error rate", "false-positive rate")
    require(
        quantity.of == Mean("0-1", Scale(scores=scores)), "a rate has another range than its own"
    )
    proved = Proved(empirical_risk=arb(1), upper=arb(1), steps=list)
    if cut is not None:
        n = cut.wrong + cut.right
        require(
            cut.right > 0 and max(n, cut.accepted) <= proof.rows,
            "the counts at the threshold do not add up",
        )
        if quantity.among_accepted:
            passed = _passes_scan(proof, cut, share)
        else:
            passed = binomial_upper(cut.wrong, n, share) <= proof.target
        require(passed, f"the threshold does not pass its test of the {quantity.rate}")
        proved = Proved(empirical_risk=arb(cut.wrong) / n, upper=arb(proof.target), steps=list)
    return Replay(
        (proved,),
        recomputed=("each target's test, and that its share of δ pays for every threshold",),
        statistics=("the number of rows, and the counts at each threshold",),
    )


def _passes_scan(proof: ThresholdProof, cut: Cut, share: arb) -> bool:
    require(cut.accepted == cut.wrong + cut.right, "the counts at the threshold do not add up")
    corners = defaults.corners(proof.rows, proof.target, proof.caution)
    require(
        crossing_chance(corners, proof.target, float(share)) <= share,
        "the scan of the thresholds could pass a bad one more often than its share of δ",
    )
    return any(cut.wrong <= wrong and cut.right >= right for wrong, right in corners)


def crossing_chance(corners: Sequence[tuple[int, int]], rate: float, level: float) -> arb:
    """At least the chance that some corner (k, c) has at most k wrong among k + c flips.

    It is one minus the mass that is followed past every corner, so any mass may be let go.
    """
    depth = 40 - math.log(level)
    with ctx.workprec(128 + 2 * int(depth)):
        chances, fewest, flips = [arb(1)], 0, 0
        for wrong, right in corners:
            first, step = _binomial(wrong + right - flips, rate, depth)
            flips, fewest = wrong + right, fewest + first
            chances = (arb_poly(chances) * arb_poly(step)).coeffs()
            start, stop = max(wrong + 1 - fewest, 0), _likely(flips, rate, depth).stop - fewest
            chances, fewest = chances[start : max(stop, 0)], fewest + start
        return 1 - sum(chances, arb(0))


def _likely(size: int, rate: float, depth: float) -> range:
    reach = math.sqrt(2 * size * rate * (1 - rate) * depth) + depth
    return range(max(int(size * rate - reach), 0), min(int(size * rate + reach), size) + 1)


def _binomial(size: int, rate: float, depth: float) -> tuple[int, list[arb]]:
    """The first of the likely counts of wrong flips, and the chance of each."""
    counts, p = _likely(size, rate, depth), arb(rate)
    first = counts.start
    log_choose = arb(size + 1).lgamma() - arb(first + 1).lgamma() - arb(size - first + 1).lgamma()
    chances = [(log_choose + first * p.log() + (size - first) * (-p).log1p()).exp()]
    odds = p / (1 - p)
    for count in counts[1:]:
        chances.append(chances[-1] * odds * (size - count + 1) / count)
    return first, chances
