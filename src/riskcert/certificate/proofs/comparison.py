"""Evidence for differences in risk between candidates and a baseline."""

from typing import ClassVar

from riskcert.certificate.proofs.selection import SelectionProof, prior_premises
from riskcert.certificate.records import Proof


class ComparisonProof(Proof, frozen=True, kw_only=True, tag="comparison"):
    """`paired` is a selection whose loss is (1 + candidate's loss − baseline's loss) / 2."""

    bounds: ClassVar[tuple[str, ...]] = ("betting",)

    baseline: str
    paired: SelectionProof

    def premises(self, unit: str) -> tuple[str, ...]:
        chosen = f"The baseline, {self.baseline}, was chosen before the results were seen."
        return (chosen, *prior_premises(self.paired.prior, unit, "challenger"))
