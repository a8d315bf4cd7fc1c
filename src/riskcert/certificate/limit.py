"""A limit on the risk or the score, and the one exact comparison of a claim with it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

from riskcert.certificate.records import Claim, Scale
from riskcert.errors import InputError


@dataclass(frozen=True)
class Limit:
    """A loss of at most `max_risk`, or a score of at least `min_score`, or no limit."""

    max_risk: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        if self.max_risk is not None and self.min_score is not None:
            raise InputError("Give --max-risk or --min-score, not both.")
        for limit in (self.max_risk, self.min_score):
            if limit is not None and not (isinstance(limit, Real) and math.isfinite(limit)):
                raise InputError(f"The limit is {limit!r}. Give a finite number.")

    @property
    def is_set(self) -> bool:
        return self.max_risk is not None or self.min_score is not None

    def ceiling(self, scale: Scale | None, *, difference: bool = False) -> Fraction | None:
        """The greatest loss that meets the limit, in a claim's units."""
        if self.min_score is None:
            return None if self.max_risk is None else Fraction(float(self.max_risk))
        if scale is None or not scale.scores:
            raise InputError("--min-score is for scores, and these are losses. Use --max-risk.")
        return Fraction(0 if difference else scale.high) - Fraction(repr(float(self.min_score)))

    def is_met(self, claim: Claim) -> bool:
        return self._allows(claim, claim.upper)

    def is_ruled_out(self, claim: Claim) -> bool:
        return claim.lower is not None and not self._allows(claim, claim.lower)

    def _allows(self, claim: Claim, loss: float) -> bool:
        ceiling = self.ceiling(claim.scale, difference=claim.quantity == "difference")
        return ceiling is None or loss <= ceiling
