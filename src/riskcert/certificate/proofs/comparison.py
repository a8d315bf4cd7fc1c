"""Evidence for differences in risk between candidates and a baseline."""

from typing import ClassVar

from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.records import Proof


class ComparisonProof(Proof, frozen=True, kw_only=True, tag="comparison"):
    """`paired` is a selection whose loss is (1 + candidate's loss − baseline's loss) / 2."""

    bounds: ClassVar[tuple[str, ...]] = ("betting",)

    baseline: str
    paired: SelectionProof
