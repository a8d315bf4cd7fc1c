"""Holds a claim against the words and the figures that its proof supports."""

import math
from fractions import Fraction
from itertools import accumulate

from flint import arb

from riskcert.certificate.proofs.base import Outline
from riskcert.certificate.quantities import Quantity
from riskcert.certificate.records import Claim
from riskcert.migrations.certificates import Habits
from riskcert.verifier.ranges import Ruler
from riskcert.verifier.replay import Proved, require

# The empirical risk, KL and parts only describe a bound, so they need only be close.
_DESCRIPTION_TOLERANCE = 1e-7
# A looser bound is still true, but it is not the one that was issued.
_SLACK = 1e-5


class ClaimChecker:
    """For the claims of one proof."""

    def __init__(self, quantity: Quantity, habits: Habits) -> None:
        self._quantity, self._ruler = quantity, Ruler(quantity)
        self._exacting = not habits.loose_claims

    def check(self, claim: Claim, outline: Outline, proved: Proved, label: str) -> None:
        self._check_words(claim, outline, label)
        require(proved.upper.is_finite(), f"the upper bound of {label} cannot be recomputed")
        least = self._ruler.top(proved.upper)
        require(
            Fraction(claim.upper) >= least,
            f"{label} gives the upper bound {claim.upper!r}, "
            f"but its evidence proves only {_shown(least)}",
        )
        excess = Fraction(claim.upper) - least
        require(
            (claim.lower is None) == (proved.lower is None),
            f"{label} and its proof do not agree on whether there is a lower bound",
        )
        if claim.lower is not None and proved.lower is not None:
            require(proved.lower.is_finite(), f"the lower bound of {label} cannot be recomputed")
            most = self._ruler.bottom(proved.lower)
            require(
                Fraction(claim.lower) <= most,
                f"{label} gives the lower bound {claim.lower!r}, "
                f"but its evidence proves only {_shown(most)}",
            )
            excess = max(excess, most - Fraction(claim.lower))

        size = self._size(claim)
        require(
            not self._exacting or claim.vacuous or excess <= size * Fraction(_SLACK),
            f"{label} gives another bound than its evidence does",
        )
        self._check_description(claim, proved, size * Fraction(_DESCRIPTION_TOLERANCE), label)
        require(
            _same_kl(claim.kl, None if outline.kl_reason else proved.kl),
            f"the KL of {label} is not the one in its evidence",
        )
        self._check_vacuity(claim, outline, proved, label)

    def check_parts(self, claim: Claim, proved: Proved, label: str) -> None:
        """That the bound is divided rightly among its parts, which readers see for one claim."""
        if not self._exacting or claim.vacuous:
            return
        stated = list(accumulate(Fraction(part.value) for part in claim.parts))
        reached, tolerance = stated[0], self._size(claim) * Fraction(_SLACK)
        for step, total in zip(proved.steps(), stated[1:], strict=False):
            require(step.is_finite(), f"the parts of {label} cannot be recomputed")
            reached = min(max(self._ruler.top(step), reached), Fraction(claim.upper))
            require(abs(total - reached) <= tolerance, f"the parts of {label} are not its proof's")

    def _size(self, claim: Claim) -> Fraction:
        unbounded = abs(Fraction(claim.upper)) + abs(Fraction(claim.empirical_risk))
        return max(self._ruler.size, Fraction(0) if claim.scale else unbounded)

    def _check_words(self, claim: Claim, outline: Outline, label: str) -> None:
        quantity, mean = self._quantity, self._quantity.mean
        agreements = {
            "bound": claim.bound == outline.bound,
            "n": claim.n == outline.n,
            "predictor": claim.predictor == outline.predictor,
            "quantity": claim.quantity == quantity.claimed_as(),
            "subject": claim.subject == quantity.subject,
            "loss": claim.loss == mean.loss,
            "range": claim.scale == mean.scale,
            "unit": claim.unit == mean.unit,
            "account of the KL": claim.kl_reason == outline.kl_reason,
            "list of parts": [p.name for p in claim.parts] == ["empirical risk", *outline.steps],
        }
        for field, agrees in agreements.items():
            require(agrees, f"the {field} of {label} is not the one that its proof is about")

    def _check_description(
        self, claim: Claim, proved: Proved, tolerance: Fraction, label: str
    ) -> None:
        risk = Fraction(claim.empirical_risk)
        require(
            proved.empirical_risk.is_finite()
            and abs(risk - self._ruler.top(proved.empirical_risk)) <= tolerance,
            f"the empirical risk of {label} is not the one in its evidence",
        )
        first, *steps = (Fraction(part.value) for part in claim.parts)
        require(
            abs(first - min(risk, Fraction(claim.upper))) <= tolerance
            and min(steps) >= -tolerance
            and abs(first + sum(steps) - Fraction(claim.upper)) <= tolerance,
            f"the parts of {label} do not add up to its bound",
        )

    def _check_vacuity(self, claim: Claim, outline: Outline, proved: Proved, label: str) -> None:
        vacuous = self._ruler.rules_out_nothing(
            claim.upper, claim.lower if self._exacting else None
        )
        require(
            claim.vacuous == vacuous,
            f"{label} is wrongly marked {'vacuous' if claim.vacuous else 'not vacuous'}",
        )
        reasons: set[str | None] = {None}
        if vacuous:
            reasons = {
                outline.why_vacuous(all_worst=all_worst, at_once=at_once)
                for all_worst in _near_one(proved.empirical_risk)
                for at_once in _near_one([*proved.steps(), proved.upper][0])
            }
            if not self._exacting:  # a derived claim took over the reason of its component
                plain = Outline(predictor=outline.predictor, bound=outline.bound, n=outline.n)
                reasons |= {plain.why_vacuous(all_worst=w, at_once=False) for w in (False, True)}
        require(claim.vacuous_reason in reasons, f"{label} is vacuous for another reason")


def _near_one(value: arb) -> tuple[bool, ...]:
    """Whether the issuer's rounded float may have reached 1, and whether it may not have."""
    return (False,) if value < 1 - 1e-9 else (True,) if value >= 1 else (False, True)


def _same_kl(stated: float | None, proved: arb | None) -> bool:
    if stated is None or proved is None:
        return stated is None and proved is None
    return math.isclose(
        stated, float(proved), rel_tol=_DESCRIPTION_TOLERANCE, abs_tol=_DESCRIPTION_TOLERANCE
    )


def _shown(value: Fraction) -> str:
    return repr(float(arb(value.numerator) / value.denominator))
