"""Evidence for differences in risk between candidates and a baseline."""

from typing import ClassVar

from riskcert.certificate.proofs.base import Derived, Proof
from riskcert.certificate.proofs.selection import SelectionProof


class ComparisonProof(Derived, frozen=True, kw_only=True, tag="comparison"):
    """The claims of `paired`, a selection whose quantity is the difference from `baseline`."""

    bounds: ClassVar[tuple[str, ...]] = SelectionProof.bounds
    derivation: ClassVar[str] = "each difference from the baseline"

    baseline: str
    paired: SelectionProof

    def components(self) -> tuple[Proof, ...]:
        return (self.paired,)
