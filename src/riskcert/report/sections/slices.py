"""The slices behind a claim on the worst of them."""

from fractions import Fraction

from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.gate import Limit, gated
from riskcert.certificate.proofs.worst import WorstSliceProof
from riskcert.report.sections.guides import HEADER, Gauge
from riskcert.report.sections.section import Section


def slice_gauges(certificate: Certificate) -> list[Gauge]:
    """The worst first, for the worst of the candidates that the gate reads."""
    proof, gate = certificate.proofs[certificate.claims[0].proof], certificate.gate
    if not isinstance(proof, WorstSliceProof):
        return []
    read = gated(statements(certificate), gate.require if gate else ())
    claim = max((each.claim for each in read), key=lambda claim: claim.upper)
    limit = Limit(gate.max_risk, gate.min_score) if gate else Limit()
    own = {str(claim.predictor.name): Fraction(1)}
    gauges = (Gauge.of(part, own, limit, claim) for part in proof.slices)
    return sorted(gauges, key=lambda gauge: -gauge.upper)


def of_slices(certificate: Certificate) -> Section | None:
    if not (gauges := slice_gauges(certificate)):
        return None
    name, proof = gauges[0].figures.claim.predictor.name, certificate.proofs[0]
    assert isinstance(proof, WorstSliceProof)
    return Section(
        key="slices",
        heading="The slices, as guides",
        findings=[
            f"Only the worst slice of {name} is certified. Each slice's own figure is a guide, not "
            "a claim: they may not all be right together. For a claim on each, leave out the limit."
            + f" A ✗ marks one that misses the limit, {gauges[0].demand}."
            * gauges[0].limit.is_set
        ],
        header=(proof.about().column, *HEADER),
        rows=[(gauge.slice, *gauge.cells()) for gauge in gauges],
        limits=["It does not say which slice is truly the worst."],
    )
