"""Holds a claim against the statement that its proof supports."""

import math
from fractions import Fraction

from flint import arb

from riskcert.certificate.records import Claim
from riskcert.verifier.arithmetic import exact_top
from riskcert.verifier.replay import Statement, require

# The empirical risk, KL and parts only describe a bound, so they need only be close.
_DESCRIPTION_TOLERANCE = 1e-7


def check_claim(claim: Claim, proved: Statement, label: str) -> None:
    _check_subject(claim, proved, label)
    offset, width = _units(claim, label)

    require(proved.upper.is_finite(), f"the upper bound of {label} cannot be recomputed")
    least = offset + width * exact_top(proved.upper)
    require(
        Fraction(claim.upper) >= least,
        f"{label} gives the upper bound {claim.upper!r}, "
        f"but its evidence proves only {_shown(least)}",
    )
    if claim.lower is not None:
        floor = proved.lower if proved.lower is not None else arb("nan")
        require(floor.is_finite(), f"{label} gives a lower bound that its proof does not cover")
        most = offset - width * exact_top(-floor)
        require(
            Fraction(claim.lower) <= most,
            f"{label} gives the lower bound {claim.lower!r}, "
            f"but its evidence proves only {_shown(most)}",
        )

    require(
        claim.vacuous == (claim.scale is not None and Fraction(claim.upper) >= offset + width),
        f"{label} is wrongly marked {'vacuous' if claim.vacuous else 'not vacuous'}",
    )

    size = max(abs(offset), width, abs(Fraction(claim.upper)) if proved.unbounded else 0)
    tolerance = size * Fraction(_DESCRIPTION_TOLERANCE)
    require(
        proved.empirical_risk.is_finite()
        and abs(Fraction(claim.empirical_risk) - offset - width * exact_top(proved.empirical_risk))
        <= tolerance,
        f"the empirical risk of {label} is not the one in its evidence",
    )
    require(
        abs(sum(Fraction(part.value) for part in claim.parts) - Fraction(claim.upper)) <= tolerance,
        f"the parts of {label} do not add up to its bound",
    )
    require(_same_kl(claim.kl, proved.kl), f"the KL of {label} is not the one in its evidence")


def _check_subject(claim: Claim, proved: Statement, label: str) -> None:
    agreements = {
        "bound": claim.bound == proved.bound,
        "n": claim.n == proved.n,
        "kind of predictor": (claim.predictor.kind == "randomised") == proved.randomised,
        "predictor": proved.name in (None, claim.predictor.name),
        "quantity": (claim.quantity == "difference") == proved.difference
        and (claim.quantity == "risk") == (claim.subject is None),
        "subject": proved.subject in (None, claim.subject),
        "range": (claim.scale is None) == proved.unbounded,
    }
    for field, agrees in agreements.items():
        require(agrees, f"the {field} of {label} is not the one that its proof is about")


def _units(claim: Claim, label: str) -> tuple[Fraction, Fraction]:
    """The offset and width that carry a loss in [0, 1] to the claim's units."""
    if claim.scale is None:
        return Fraction(0), Fraction(1)
    low, high = Fraction(claim.scale.low), Fraction(claim.scale.high)
    require(low < high, f"the range of {label} is empty")
    starts_at_zero = claim.scale.scores or claim.quantity == "difference"
    return Fraction(0) if starts_at_zero else low, high - low


def _same_kl(stated: float | None, proved: arb | None) -> bool:
    if stated is None or proved is None:
        return stated is None and proved is None
    return math.isclose(
        stated, float(proved), rel_tol=_DESCRIPTION_TOLERANCE, abs_tol=_DESCRIPTION_TOLERANCE
    )


def _shown(value: Fraction) -> str:
    return repr(float(arb(value.numerator) / value.denominator))
