"""What a limit is held against: the components of a claim about one fixed candidate."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Miss
from riskcert.certificate.proofs.base import Proof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.worst import Guided, ProtocolProof, WorstSliceProof, members
from riskcert.certificate.protocol import Requirement
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.records import Claim, LedgerEntry


class Tested(NamedTuple):
    """A component of a proof about single candidates, as a limit is held against it.

    `names` says whom it reads for each claim: None is a baseline, whose own difference is 0.
    `risks` are their losses on the sample. `number` counts a protocol's requirements from 1.
    """

    evidence: SelectionProof
    names: Sequence[str | None]
    risks: Mapping[str | None, float]
    requirement: Requirement | None = None
    number: int | None = None

    def miss(self, claim: int) -> Miss:
        on_slice = self.evidence.quantity.layer(OnSlice)
        return Miss(claim, self.names[claim], self.number, on_slice.value if on_slice else None)


def shares_in(certificate: Certificate) -> list[LedgerEntry]:
    """Those of the one event behind its claims, without what is held for anything else."""
    leaf = certificate.proofs[0].leaves()[0]
    return [e for e in certificate.ledger if e.proof == 0 and leaf.purpose(e.key)]


def tested_in(proof: Proof, claims: Sequence[Claim]) -> list[Tested]:
    def risks(part: Guided) -> dict[str | None, float]:
        return {n: guide.empirical_risk for n, guide in zip(part.names, part.guides, strict=True)}

    if isinstance(proof, ProtocolProof):
        return [
            Tested(
                part.evidence,
                [next(iter(members(requirement, weights)), None) for weights in proof.choices],
                risks(part),
                requirement,
                number,
            )
            for number, (requirement, parts) in enumerate(proof.asked(), 1)
            for part in parts
        ]
    if isinstance(proof, WorstSliceProof):
        return [Tested(part.evidence, part.names, risks(part)) for part in proof.slices]
    (leaf,) = proof.leaves()
    assert isinstance(leaf, SelectionProof)
    own = {claim.predictor.name: claim.empirical_risk for claim in claims}
    return [Tested(leaf, [claim.predictor.name for claim in claims], own)]
