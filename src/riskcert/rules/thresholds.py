"""The threshold that accepts the most rows while some rates are certified to meet their targets.

Each target has its own share of δ, and on its event every threshold that passes meets it. So the
choice among them is free, and no rows are set aside. `bounds/crossing.py` has the reason for rates
among the accepted rows. Recall falls as the threshold rises, so if any bad threshold passes its
test, the lowest bad one does; that one is fixed, and needs one exact test. The false-positive rate
is its mirror image.
"""

import bisect
import functools
import math
from collections.abc import Mapping
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from riskcert import bounds
from riskcert.bounds.crossing import crossing_chance
from riskcert.bounds.rounding import float_down, ratio_up, share_of
from riskcert.certificate.families import Family
from riskcert.certificate.gate import Limit
from riskcert.certificate.proofs.thresholds import AtThreshold, Rate, ThresholdProof
from riskcert.certificate.quantities import Mean
from riskcert.certificate.records import Scale
from riskcert.errors import refusal
from riskcert.evidence.cuts import Cuts
from riskcert.messages import Option
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.grids import scan_corners

Passing = NDArray[np.bool_]

_OPTIONS: dict[Rate, str] = {
    "error rate": "max_risk",
    "accuracy": "min_score",
    "precision": "min_precision",
    "recall": "min_recall",
    "false-positive rate": "max_fpr",
}
_CURVE_POINTS = 60
# The verifier sums the same chance in balls, and must find it within δ too.
_SPARE = 1 - 1e-6


class RateTarget:
    """A rate and the value that it must reach. `loss` is the most loss that this allows."""

    def __init__(self, rate: Rate, value: object) -> None:
        if not (isinstance(value, Real) and 1e-12 <= float(value) <= 1 - 1e-12):
            raise refusal(
                "{option} is {value!r}. Give a fraction above 0 and below 1: no sample can "
                "show that a model is never wrong.",
                option=Option(_OPTIONS[rate]),
                value=value,
            )
        scores, self.rate, self.value = _OPTIONS[rate].startswith("min"), rate, float(value)
        self.quantity = AtThreshold(Mean("0-1", Scale(scores=scores)), rate)
        written = Fraction(repr(self.value))
        self.loss = float_down(1 - written if scores else written)
        self.limit = Limit(min_score=self.value) if scores else Limit(max_risk=self.value)


def checked_targets(given: Mapping[Rate, float | None]) -> list[RateTarget]:
    targets = [RateTarget(rate, value) for rate, value in given.items() if value is not None]
    if not targets:
        raise refusal(
            "Give a target: {max_risk=} for the error among answered rows, or any of "
            "{min_precision=}, {min_recall=} and {max_fpr=} for a score."
        )
    if len(targets) > 1 and not all(each.quantity.of_labels for each in targets):
        raise refusal(
            "{one} is for answers that are right or wrong, and cannot be "
            "combined with {other}. Give one of them.",
            one=Option(_OPTIONS[targets[0].rate]),
            other=Option(_OPTIONS[targets[1].rate]),
        )
    return targets


def argue_threshold(
    cuts: Cuts, targets: list[RateTarget], delta: float, family: Family
) -> tuple[list[Argument], dict[str, str]]:
    """An argument for each target, and if no threshold passes, a note on what might."""
    share = share_of(delta, 1, len(targets))
    passing = [_passing(cuts, target, share) for target in targets]
    places = np.flatnonzero(np.logical_and.reduce(passing))
    chosen: list[float] = []
    if places.size:
        # Accepting everything always has the best recall, so alone it asks for the fewest rows.
        fewest = all(target.rate == "recall" for target in targets)
        chosen = [_plain_threshold(cuts, int(places[0 if fewest else -1]))]
    sizes = np.linspace(0, cuts.rows, _CURVE_POINTS + 1 if cuts.rows else 0)[1:]
    drawn = cuts.levels[np.unique(np.searchsorted(cuts.accepted[1:], sizes))].tolist()

    arguments = []
    for target in targets:
        cut = cuts.at(chosen, target.rate)[0] if chosen else None
        proof = ThresholdProof(
            quantity=target.quantity,
            family=family,
            rows=cuts.rows,
            target=target.loss,
            caution=_caution(cuts.rows, target.loss, share)
            if target.quantity.among_accepted
            else 0,
            chosen=cut,
            curve=tuple(cuts.at(drawn, target.rate)),
        )
        figures = Figures(1.0, (1.0,))
        if cut is not None:
            figures = Figures(ratio_up(cut.wrong, cut.wrong + cut.right), (target.loss,))
        arguments.append(Argument.of(proof, {"target": share}, [figures]))
    return arguments, {} if chosen else {"advice": _guide(cuts, targets, passing, share)}


def _passing(cuts: Cuts, target: RateTarget, delta: float) -> Passing:
    wrong, right = cuts.counted(target.rate)
    if target.quantity.among_accepted:
        corners = scan_corners(cuts.rows, target.loss, _caution(cuts.rows, target.loss, delta))
        most, fewest = np.array([*corners, (cuts.rows, cuts.rows + 1)]).T
        return np.asarray(right >= fewest[np.searchsorted(most, wrong)])

    def passes(place: int) -> bool:
        return _exact(int(wrong[place]), int(right[place]), delta) <= target.loss

    # A threshold above every confidence accepts nothing, which is of no use even where it passes.
    order = range(1, len(wrong))[:: 1 if target.rate == "recall" else -1]
    passing = np.zeros(len(wrong), dtype=bool)
    passing[order[bisect.bisect_left(order, True, key=passes) :]] = True
    return passing


def _exact(wrong: int, right: int, delta: float) -> float:
    return float(bounds.clopper_pearson(errors=wrong, n=wrong + right, delta=delta)) if right else 1


@functools.lru_cache(maxsize=64)
def _caution(rows: int, rate: float, delta: float) -> float:
    """Nearly the least that δ allows. It depends on no result."""

    def allowed(caution: float) -> bool:
        return crossing_chance(scan_corners(rows, rate, caution), rate, delta) <= delta * _SPARE

    low, high = 0.0, 2.0
    while not allowed(high):
        low, high = high, 2 * high
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (low, middle) if allowed(middle) else (middle, high)
    return high


def _plain_threshold(cuts: Cuts, place: int) -> float:
    """A number with few digits that accepts the highest `place` levels, and no more.

    NumPy and PyTorch round a threshold to the precision of the confidences before they compare. So
    it stays nearer to the last level accepted than to the first declined, and never becomes that.
    """
    lowest = float(cuts.levels[place - 1])
    if place < len(cuts.levels):
        midway = lowest / 2 + float(cuts.levels[place]) / 2
        for digits in range(1, 17):
            plain = float(Context(digits, ROUND_FLOOR).create_decimal(Decimal(repr(lowest))))
            if plain > midway:
                return plain
    return lowest


def _guide(cuts: Cuts, targets: list[RateTarget], passing: list[Passing], delta: float) -> str:
    """For each target, about the best value that would pass beside the others."""
    offers = []
    for at, target in enumerate(targets):
        others = np.logical_and.reduce([cuts.accepted > 0, *passing[:at], *passing[at + 1 :]])
        if others.any() and (offer := _offer(cuts, target, np.flatnonzero(others), delta)):
            offers.append(offer)
    if not offers:
        return (
            f"As an estimate, not a claim: these {cuts.rows:,} rows would not "
            "support a looser value of any one target either. Loosen several, or collect more rows."
        )
    beside = ", with the other targets as they are" * (len(targets) > 1)
    return (
        f"As an estimate, not a claim: these {cuts.rows:,} rows might support "
        f"{', or '.join(offers)}{beside}. A target picked from this needs fresh rows."
    )


def _offer(cuts: Cuts, target: RateTarget, places: NDArray[np.intp], delta: float) -> str:
    wrong, right = (counts[places] for counts in cuts.counted(target.rate))
    if target.quantity.among_accepted:
        rough = target.loss
        for _ in range(2):  # the caution changes a little with the target
            needed = (np.sqrt(wrong + 1) + _caution(cuts.rows, rough, delta)) ** 2
            best = int(np.argmax(right / needed))
            loss = float(needed[best] / (needed[best] + right[best]))
            rough = min(float(f"{loss:.2g}"), 0.99)
    else:
        best = -1 if target.rate == "recall" else 0
        loss = _exact(int(wrong[best]), int(right[best]), delta)
    # Two digits of the loss, rounded up.
    step = 10.0 ** (math.floor(math.log10(loss)) - 1)
    if (loss := (math.floor(max(loss, target.loss) / step) + 1) * step) >= 0.99:
        return ""
    value = 1 - loss if target.quantity.scores else loss
    share = cuts.accepted[places[best]] / cuts.rows
    return f"{target.rate} of about {value:.10g} (accepting {share:.0%} of them)"
