"""A pass or fail for continuous integration."""

import math
from dataclasses import dataclass
from decimal import Decimal

from riskcert.certificate.records import Claim
from riskcert.errors import InputError
from riskcert.report.wording import in_user_terms, measure, rounded, speaks_of_scores


@dataclass(frozen=True)
class Gate:
    """Passes if the certified loss is at most `max_risk`, or the score at least `min_score`."""

    max_risk: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        if self.max_risk is not None and self.min_score is not None:
            raise InputError("Give --max-risk or --min-score, not both.")
        for limit in (self.max_risk, self.min_score):
            if limit is not None and not math.isfinite(limit):
                raise InputError(f"The gate's limit is {limit}. Give a finite number.")

    def judge(self, claim: Claim) -> tuple[bool, str] | None:
        """Whether the claim passes and a sentence that says why, or None if there is no limit."""
        if self.min_score is not None:
            if not speaks_of_scores(claim):
                raise InputError("--min-score is for scores, and these are losses. Use --max-risk.")
            score = in_user_terms(claim, claim.upper)
            passed = score >= Decimal(repr(float(self.min_score)))
            margin = min(abs(claim.upper), 100 * abs(float(score) - self.min_score))
            found = f"{measure(claim)} is {rounded(score, upward=False, like=margin)}"
            demand = f"{'at least' if passed else 'below'} the required {self.min_score!r}"
        elif self.max_risk is not None:
            passed = claim.upper <= self.max_risk
            margin = min(abs(claim.upper), 100 * abs(claim.upper - self.max_risk))
            found = f"risk is {rounded(claim.upper, upward=True, like=margin)}"
            demand = f"{'within' if passed else 'above'} the limit of {self.max_risk!r}"
        else:
            return None
        difference = "difference in " if claim.quantity == "difference" else ""
        verdict = "passed" if passed else "failed"
        return passed, f"Gate {verdict}: the certified {difference}{found}, {demand}."
