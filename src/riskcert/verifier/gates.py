"""Checks a gate's verdict against the claims that it must read."""

from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Gate
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.records import Claim
from riskcert.verifier.ranges import allowed_loss
from riskcert.verifier.replay import require


def check_gate(certificate: Certificate) -> None:
    if (gate := certificate.gate) is None:
        return
    quantity = certificate.proofs[certificate.claims[0].proof].about()
    require(
        quantity.layer(OnSlice) is None,
        "its gate reads a single slice, where a gate on slices certifies the worst of them",
    )
    allowed = allowed_loss(quantity, gate.max_risk, gate.min_score)
    require(
        gate.passed == all(claim.upper <= allowed for claim in _read_by(gate, certificate)),
        "its gate does not have the outcome that its claims give",
    )


def _read_by(gate: Gate, certificate: Certificate) -> list[Claim]:
    first = certificate.claims[0]
    named = {
        claim.predictor.name: claim
        for claim in certificate.claims
        if claim.proof == first.proof and claim.predictor.name is not None
    }
    if gate.require == "all":
        leaves = certificate.proofs[first.proof].leaves()
        counts = {leaf.candidate_count for leaf in leaves if isinstance(leaf, SelectionProof)}
        require(counts == {len(named)}, "its gate does not read all the candidates")
        return list(named.values())
    if gate.require in ((), "best"):
        return [first]
    for name in gate.require:
        require(name in named, f"its gate is wrong: it has no claim for {name!r}")
    return [named[name] for name in gate.require]
