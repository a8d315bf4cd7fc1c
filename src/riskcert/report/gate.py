"""A pass or fail for continuous integration."""

from riskcert.certificate.limit import Limit
from riskcert.certificate.records import Claim
from riskcert.report.wording import in_user_terms, measure, rounded


class Gate(Limit):
    """A limit that explains its verdict."""

    def judge(self, claim: Claim) -> tuple[bool, str] | None:
        """Whether the claim passes and a sentence that says why, or None if there is no limit."""
        passed = self.is_met(claim)
        if self.min_score is not None:
            score = in_user_terms(claim, claim.upper)
            margin = min(abs(claim.upper), 100 * abs(float(score) - self.min_score))
            found = f"{measure(claim)} is {rounded(score, upward=False, like=margin)}"
            demand = f"{'at least' if passed else 'below'} the required {self.min_score!r}"
        elif self.max_risk is not None:
            margin = min(abs(claim.upper), 100 * abs(claim.upper - self.max_risk))
            found = f"risk is {rounded(claim.upper, upward=True, like=margin)}"
            demand = f"{'within' if passed else 'above'} the limit of {self.max_risk!r}"
        else:
            return None
        difference = "difference in " if claim.quantity == "difference" else ""
        verdict = "passed" if passed else "failed"
        return passed, f"Gate {verdict}: the certified {difference}{found}, {demand}."
