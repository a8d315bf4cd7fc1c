"""A threshold in words: what it accepts, and the targets that it meets."""

from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.statement import confidence
from riskcert.report.sections import Section
from riskcert.report.verdicts import aims


def of_threshold(certificate: Certificate) -> Section | None:
    proofs = [proof for proof in certificate.proofs if isinstance(proof, ThresholdProof)]
    if len(proofs) < len(certificate.proofs):
        return None
    first, cut = proofs[0], proofs[0].chosen
    if any((each.chosen and each.chosen.threshold) != (cut and cut.threshold) for each in proofs):
        return None
    targets = aims(proofs)
    sample = [(f"{first.rows:,}", "examples"), (confidence(certificate.delta), "confidence")]
    why = (
        "The threshold that looks best on a sample is often one that was lucky there. This test "
        "allows for having tried every one, so no rows are set aside."
    )
    if cut is None:
        advice = certificate.notes.get("advice")
        return Section(
            key="threshold",
            heading="No threshold passes",
            findings=[f"At no threshold do these rows certify that {targets}."]
            + [f"The issuer's advice: {advice}"] * bool(advice),
            stands_alone=True,
            highlights=[("none", "threshold"), *sample],
            meaning=["Nothing is certified. That does not show that the targets are false.", why],
        )
    share = f"{cut.accepted / first.rows:.1%}"
    action, done, rest = ("Answer", "answered", "Decline or refer the rest")
    if first.quantity.of_labels:
        action, done, rest = ("Call positive", "called positive", "Call the rest negative")
    return Section(
        key="threshold",
        heading="The threshold",
        findings=[
            f"{action} the rows whose confidence is {cut.threshold!r} or more. {rest}.",
            f"On the sample that is {cut.accepted:,} of {first.rows:,} rows ({share}).",
        ],
        header=("rate", "rows counted", "on the sample", "certified"),
        rows=[
            (said.label(), f"{said.claim.n:,}", said.observed(), _in_signs(proof.aim()))
            for said, proof in zip(statements(certificate), proofs, strict=True)
        ],
        limits=[
            f"The share that is {done} was measured on the sample, and is not certified.",
            *["It says nothing of the rows that are declined."] * (not first.quantity.of_labels),
        ],
        stands_alone=True,
        highlights=[(repr(cut.threshold), "threshold"), (share, f"{done} on the sample"), *sample],
        meaning=[
            f"At this threshold {targets}, over all examples from the same source, "
            "including those that nobody has seen yet.",
            why,
        ],
    )


def _in_signs(aim: str) -> str:
    return aim.replace("at least", "≥").replace("at most", "≤")
