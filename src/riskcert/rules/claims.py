"""Turning a bound on a loss in [0, 1] into a claim in the units that the user declared."""

from fractions import Fraction
from typing import Literal

from riskcert.bounds.rounding import float_down, float_up
from riskcert.certificate.records import Claim, Part, Predictor, Scale

_UNIT_SCALE = Scale()


def make_claim(
    *,
    predictor: Predictor,
    loss: str,
    bound: str,
    n: int,
    empirical_risk: float,
    upper: float,
    steps: dict[str, float],
    kl: float | None,
    kl_reason: str | None = None,
    lower: float | None = None,
    scale: Scale = _UNIT_SCALE,
    unit: str = "example",
    quantity: Literal["risk", "class risk", "difference"] = "risk",
    subject: str | None = None,
    vacuous_reason: str | None = None,
) -> Claim:
    """Figures come in for the loss rescaled to [0, 1], so a difference lies in [-1, 1].

    `steps` names the parts of the bound in order, each with the value that the bound has reached
    once that part is added to the empirical risk; the last is `upper`.
    """
    width = Fraction(scale.high) - Fraction(scale.low)
    offset = Fraction(0 if scale.scores or quantity == "difference" else scale.low)

    def rescaled(value: float) -> Fraction:
        return offset + width * Fraction(value)

    reached = min(empirical_risk, upper)
    parts = [Part("empirical risk", float(rescaled(reached)))]
    for name, value in steps.items():
        value = min(max(value, reached), upper)
        parts.append(Part(name, float(width * Fraction(value - reached))))
        reached = value

    stated = float_up(rescaled(upper))
    vacuous = Fraction(stated) >= offset + width
    if vacuous and vacuous_reason is None:
        vacuous_reason = (
            "every loss in the sample is the worst possible"
            if n and empirical_risk >= 1
            else f"n = {n} is too small for this complexity and confidence"
        )
    return Claim(
        quantity=quantity,
        subject=subject,
        predictor=predictor,
        loss=loss,
        unit=unit,
        scale=scale,
        upper=stated,
        lower=None if lower is None else float_down(rescaled(lower)),
        empirical_risk=float_up(rescaled(empirical_risk)),
        n=int(n),
        kl=None if kl is None else float(kl),
        kl_reason=kl_reason,
        bound=bound,
        parts=tuple(parts),
        vacuous=vacuous,
        vacuous_reason=vacuous_reason if vacuous else None,
    )
