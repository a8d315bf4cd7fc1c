"""Evidence for F1, which is no mean itself but rises with one."""

from typing import ClassVar

from riskcert.certificate.proofs.base import Derived, Proof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.quantities import F1, Quantity


class F1Proof(Derived, frozen=True, kw_only=True, tag="f1"):
    """F1 = 2J/(1 + J), where `jaccard` bounds the Jaccard index J."""

    bounds: ClassVar[tuple[str, ...]] = SelectionProof.bounds
    derivation: ClassVar[str] = "F1, from the Jaccard index"

    jaccard: SelectionProof

    def components(self) -> tuple[Proof, ...]:
        return (self.jaccard,)

    def about(self) -> Quantity:
        return F1(self.jaccard.quantity.mean, self.jaccard.quantity.subject or "")
