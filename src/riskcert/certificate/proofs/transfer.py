"""Evidence that carries a bound on one model's error rate to another model."""

from typing import ClassVar

from riskcert.certificate.proofs.base import Derived, Outline, Proof
from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.votes import MeanWeightsProof, OutOfBagProof

Carried = SelectionProof | PosteriorProof | OutOfBagProof | MeanWeightsProof


class TransferProof(Derived, frozen=True, kw_only=True, tag="transfer"):
    """A model errs only where the certified one does, or where the two disagree.

    So its error rate is at most the first claim of `source` plus the claim of `disagreement`. Its
    `n` and empirical risk are those of the source.
    """

    bounds: ClassVar[tuple[str, ...]] = ("transfer",)
    derivation: ClassVar[str] = "the sum of the certified error rate and the disagreement"
    trusted: ClassVar[tuple[str, ...]] = (
        "the shares of δ in the certificate that was carried over",
    )

    source: Carried
    disagreement: SelectionProof

    def components(self) -> tuple[Proof, ...]:
        return self.source, self.disagreement

    def outlines(self) -> tuple[Outline, ...]:
        return tuple(
            Outline(
                predictor=apart.predictor,
                bound="transfer",
                n=source.n,
                steps=("the certified model's margin", "disagreement", "margin of disagreement"),
                kl_reason="not used: the bound is a sum of two bounds",
                obstacle="the certified error rate and the disagreement add up to 1",
            )
            for source in self.source.outlines()[:1]
            for apart in self.disagreement.outlines()
        )
