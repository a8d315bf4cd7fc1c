"""A protocol's requirements, what it chose, and its verdict."""

from collections.abc import Iterator

from riskcert.certificate.document import Certificate, headline
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.statement import confidence
from riskcert.report.gauges import CAVEAT, HEADER, Demand, demands
from riskcert.report.sections import Section

_SLICES_SHOWN = 8
_NAMES_SHOWN = 8


def of_protocol(certificate: Certificate) -> Section | None:
    if not (asked := demands(certificate)):
        return None
    first, gate = headline(certificate), certificate.gate
    verdict, n = gate.verdict if gate else "undecided", first.claim.n
    within = sum(each.worst.is_within for each in asked)
    return Section(
        key="requirements",
        heading="The requirements",
        findings=list(_choice(certificate)),
        caption=f"The verdict is on all of them together. {CAVEAT}",
        header=("requirement", *HEADER),
        rows=[row for each in asked for row in _rows(each)],
        limits=["It does not say that a requirement is false, only that it was not shown."]
        * (verdict == "undecided"),
        stands_alone=True,
        highlights=[
            (verdict.capitalize(), "the verdict"),
            (f"{within} of {len(asked)}", "requirements within their limits"),
            (f"{n:,}", first.quantity.counted(n)),
            (confidence(certificate.delta), "confidence"),
        ],
        meaning=[
            "A protocol lists requirements before the results exist. Each sets a limit on a true "
            "figure: an average over all examples from the same source, seen or not.",
            "A sample can flatter a model, or wrong it. The verdict is met if every limit holds "
            "even allowing for that, and missed if one fails even so. Otherwise it is undecided.",
        ],
    )


def _rows(demand: Demand) -> Iterator[tuple[str, ...]]:
    worst = demand.gauges[0]
    title = f"{demand.title} ({worst.demand})"
    if not worst.slice:
        yield title, *worst.cells()
        return
    yield title, *[""] * len(HEADER)
    for gauge in demand.gauges[:_SLICES_SHOWN]:
        yield f"↳ {gauge.slice}", *gauge.cells()
    if hidden := demand.gauges[_SLICES_SHOWN:]:
        yield f"↳ {len(hidden):,} better", "", "", f"at worst {hidden[0].mark}"


def _choice(certificate: Certificate) -> Iterator[str]:
    proof = certificate.proofs[0]
    assert isinstance(proof, ProtocolProof)
    plan, (chosen, *others) = proof.parsed, zip(certificate.claims, proof.choices, strict=True)
    if not plan.choose:
        return

    def priced(weights: dict[str, int]) -> str:
        return f" (cost {plan.cost(weights):.4g})" if plan.costs else ""

    lead = "Chosen" if chosen[0].upper <= 0 else "None is shown to meet every requirement. Nearest"
    predictor = chosen[0].predictor  # its description also lists the candidates that are named
    who = f"the candidate {predictor.name}" if predictor.name else predictor.description
    yield f"{lead}: {who}{priced(chosen[1])}."
    for title, passes in (("Also certified", True), ("Not shown to meet them", False)):
        names = [
            f"{claim.predictor.name or 'a mixture'}{priced(weights)}"
            for claim, weights in others
            if (claim.upper <= 0) == passes
        ]
        if names:
            more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
            yield f"{title}: {', '.join(names[:_NAMES_SHOWN])}{more}."
