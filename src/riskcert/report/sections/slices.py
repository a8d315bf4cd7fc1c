"""The slices of a claim about the worst one."""

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.worst import WorstSliceProof
from riskcert.report.gauges import CAVEAT, HEADER, slice_gauges
from riskcert.report.sections import Section


def of_slices(certificate: Certificate) -> Section | None:
    if not (gauges := slice_gauges(certificate)):
        return None
    name, proof = gauges[0].figures.claim.predictor.name, certificate.proofs[0]
    assert isinstance(proof, WorstSliceProof)
    return Section(
        key="slices",
        heading="The slices",
        findings=[],
        caption=f"The claim is about the worst slice of {name}. {CAVEAT} For a claim on each "
        "slice, leave out the limit.",
        header=(proof.about().column, *HEADER),
        rows=[(gauge.slice, *gauge.cells()) for gauge in gauges],
        limits=["It does not say which slice is truly the worst."],
    )
