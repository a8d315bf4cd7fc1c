"""What a proof's variable stands for in the user's units, worked out from the quantity's fields.

The issuer has this arithmetic in `Quantity.span` and `Limit`. None of it is called here.
"""

from fractions import Fraction
from typing import NamedTuple

from flint import arb

from riskcert.certificate.proofs.ranks import Rank
from riskcert.certificate.quantities import Difference, Judged, Mean, Qualified, Quantity
from riskcert.certificate.reading import Measure
from riskcert.certificate.records import Scale
from riskcert.verifier.arithmetic import exact_top
from riskcert.verifier.replay import require


class Ends(NamedTuple):
    """The best and the worst of some losses."""

    best: Fraction
    worst: Fraction

    @property
    def width(self) -> Fraction:
        return self.worst - self.best


def reach(quantity: Quantity) -> Ends:
    """The losses that the variable's 0 and 1 stand for."""
    match quantity:
        case Mean(scale=Scale(low=low, high=high, scores=scores)):
            ends = Ends(Fraction(low), Fraction(high))
            return Ends(Fraction(0), ends.width) if scores else ends
        case Difference(of=of):
            return Ends(-reach(of).width, reach(of).width)
        case Judged(of=of, weight=weight):
            beyond = reach(of).width * round(1000 * weight) / 1000
            return Ends(reach(of).best - beyond, reach(of).worst + beyond)
        case Qualified(of=of) if not isinstance(quantity, Rank):
            return reach(of)
    return Ends(Fraction(0), Fraction(1))  # a rank or an unbounded loss is its own variable


def possible(quantity: Quantity) -> Ends:
    """The losses that the true value can take."""
    match quantity:
        case Rank(among=among):
            return Ends(Fraction(1), Fraction(among))
        case Judged(of=of):
            return reach(of)
        case Qualified(of=of) if not isinstance(quantity, Difference):
            return possible(of)
    return reach(quantity)


class Ruler:
    """Reads a variable's bounds as losses of one quantity."""

    def __init__(self, quantity: Quantity) -> None:
        self._reach, self._possible = reach(quantity), possible(quantity)
        self._reaches_beyond = quantity.layer(Judged) is not None
        self._is_bounded = quantity.mean.scale is not None
        require(self._reach.width > 0, "the range of a claim is empty")
        self.size = max(abs(self._reach.best), self._reach.width)

    def top(self, ball: arb) -> Fraction:
        return self._loss(exact_top(ball))

    def bottom(self, ball: arb) -> Fraction:
        return self._loss(-exact_top(-ball))

    def _loss(self, variable: Fraction) -> Fraction:
        loss = (1 - variable) * self._reach.best + variable * self._reach.worst
        return sorted([loss, *self._possible])[1] if self._reaches_beyond else loss

    def rules_out_nothing(self, upper: float, lower: float | None) -> bool:
        best, worst = self._possible
        return self._is_bounded and upper >= worst and (lower is None or lower <= best)


def scale_of(measure: Measure, own: Scale) -> Scale:
    """The range of a further result, in a table whose `own` results have this one."""
    if measure.at_most is not None or measure.at_least is not None:
        return Scale(0.0, 1.0, scores=True)
    scores = {"scores": True, "losses": False, None: own.scores}[measure.direction]
    return Scale(*(measure.loss_range or (own.low, own.high)), scores=scores)


def perfect_score(quantity: Quantity) -> Fraction | None:
    """The score that goes with a loss of 0, or None if readers are shown losses."""
    scale = quantity.mean.scale
    if scale is None or not scale.scores or isinstance(quantity, Rank):
        return None
    return Fraction(0 if quantity.layer(Difference) else scale.high)


def allowed_loss(quantity: Quantity, max_risk: float | None, min_score: float | None) -> Fraction:
    """The greatest loss that meets a limit. A score is the decimal that the user wrote."""
    require((max_risk is None) != (min_score is None), "a gate does not have exactly one limit")
    if max_risk is not None:
        return Fraction(max_risk)
    perfect = perfect_score(quantity)
    require(perfect is not None, "a limit is on a score, but the results are losses")
    return (perfect or 0) - Fraction(str(min_score))
