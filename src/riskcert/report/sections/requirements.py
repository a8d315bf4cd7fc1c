"""A protocol's requirements, what it chose, and its verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from riskcert.certificate.document import Certificate, headline
from riskcert.certificate.proofs.worst import ProtocolProof, members
from riskcert.certificate.protocol import Requirement
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.statement import confidence
from riskcert.report.sections import Section
from riskcert.report.sections.guides import HEADER, Gauge

_SLICES_SHOWN = 8
_NAMES_SHOWN = 8
_FAULTS_NAMED = 3


class Demand(NamedTuple):
    """A requirement, under a title that holds no result, and its slices with the worst first."""

    title: str
    gauges: list[Gauge]

    @property
    def is_within(self) -> bool:
        return self.gauges[0].is_within

    def clause(self) -> str:
        worst = self.gauges[0]
        return f"{f'on {worst.slice}, ' * bool(worst.slice)}{worst.clause()}"


def demands(certificate: Certificate) -> list[Demand]:
    """For the candidate or the mixture of the first claim."""
    proof, claim = certificate.proofs[0], certificate.claims[0]
    if not isinstance(proof, ProtocolProof):
        return []
    found = []
    for at, (requirement, parts) in enumerate(proof.asked(), 1):
        weights = members(requirement, proof.choices[0])
        gauges = [Gauge.of(part, weights, requirement.limit, claim) for part in parts]
        gauges.sort(key=lambda gauge: -gauge.upper)
        found.append(Demand(f"{at}. {requirement.name or _topic(requirement, gauges[0])}", gauges))
    return found


def _topic(requirement: Requirement, gauge: Gauge) -> str:
    quantity = gauge.figures.quantity
    quantity = quantity.of if isinstance(quantity, OnSlice) else quantity
    # A table's measure is named after its values, which may differ from run to run.
    text = quantity.measure().replace("accuracy", "score").replace("mean score", "score")
    text = text.replace("error rate", "loss").replace("mean loss", "loss")
    if quantity.scores and not gauge.figures.scores:
        text = f"risk in {text}"
    text += f" for {requirement.candidate}" if requirement.candidate else ""
    text += f" minus {requirement.baseline}" if requirement.baseline else ""
    return text + (f", in each {requirement.by}" if requirement.by else "")


def of_protocol(certificate: Certificate) -> Section | None:
    if not (asked := demands(certificate)):
        return None
    first, count = headline(certificate), len(asked)
    passed, faults = first.claim.upper <= 0, [each for each in asked if not each.is_within]
    every = "the requirement" if count == 1 else f"all {count} requirements"
    whose, n = first.claim.predictor.description, first.claim.n
    named = "; ".join(
        f"requirement {each.title} ({each.clause()})" for each in faults[:_FAULTS_NAMED]
    )
    more = f"; and {len(faults[_FAULTS_NAMED:])} more" * (len(faults) > _FAULTS_NAMED)
    return Section(
        key="requirements",
        heading="The requirements, as guides",
        findings=[
            *_choice(certificate),
            "Only the verdict on all of them together is certified. Each row's own figure is a "
            "guide, not a claim: they may not all be right together. A ✗ marks one that misses "
            "its limit.",
        ],
        header=("requirement", *HEADER),
        rows=[row for each in asked for row in _rows(each)],
        limits=["It does not say that a requirement is false, only that it was not shown."]
        * (not passed),
        stands_alone=True,
        highlights=[
            ("Met" if passed else "Not shown", every),
            (f"≤ {first.guaranteed()}", "greatest shortfall"),
            (f"{n:,}", first.quantity.counted(n)),
            (confidence(certificate.delta), "confidence"),
        ],
        meaning=[
            "A protocol lists requirements before the results exist. Each sets a limit on a true "
            "figure: an average over all examples from the same source, seen or not.",
            "A shortfall is the distance by which a true figure misses its limit, as a share of "
            "the range of its results. If the greatest is at most 0, none misses. A sample can "
            "flatter a model, and the certified figure allows for that.",
        ],
        verdicts={
            True: f"{every} {'is' if count == 1 else 'are'} certified for {whose}",
            False: f"{whose} is not shown to meet {named}{more}",
        },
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
        failing = sum(not gauge.is_within for gauge in hidden)
        yield f"↳ {len(hidden):,} better", "", "", f"{failing} ✗" if failing else "✓"


def _choice(certificate: Certificate) -> Iterator[str]:
    proof = certificate.proofs[0]
    assert isinstance(proof, ProtocolProof)
    plan, (chosen, *others) = proof.parsed, zip(certificate.claims, proof.choices, strict=True)
    if not plan.choose:
        return

    def priced(weights: dict[str, int]) -> str:
        return f" (cost {plan.cost(weights):.4g})" if plan.costs else ""

    lead = "Chosen" if chosen[0].upper <= 0 else "Nothing passes. Nearest"
    predictor = chosen[0].predictor  # its description also lists the candidates that are named
    who = f"the candidate {predictor.name}" if predictor.name else predictor.description
    yield f"{lead}: {who}{priced(chosen[1])}."
    for title, passes in (("Also certified", True), ("Not shown to pass", False)):
        names = [
            f"{claim.predictor.name or 'a mixture'}{priced(weights)}"
            for claim, weights in others
            if (claim.upper <= 0) == passes
        ]
        if names:
            more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
            yield f"{title}: {', '.join(names[:_NAMES_SHOWN])}{more}."
