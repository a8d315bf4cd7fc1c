"""Each figure that a gate holds against a limit: a claim, or one slice of one requirement.

A slice's or a requirement's own bound shows where to look. Only the worst of them is a claim.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.gate import Limit, gated
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.proofs.worst import (
    Guided,
    ProtocolProof,
    WorstSliceProof,
    members,
    result_range,
)
from riskcert.certificate.protocol import Requirement
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.records import Claim
from riskcert.certificate.statement import Statement
from riskcert.report.explanations import NAME_LENGTH
from riskcert.text import shortened


@dataclass(frozen=True)
class Gauge:
    """A bound on `evidence`, against its limit. It `is_missed` where the gate's verdict says so."""

    figures: Statement
    limit: Limit
    upper: Fraction
    evidence: Direct
    is_missed: bool = False

    @classmethod
    def of(
        cls,
        part: Guided,
        weights: Mapping[str, Fraction],
        limit: Limit,
        like: Claim,
        missed: set[str],
    ) -> "Gauge":
        """For these `weights` on the candidates, where the slices in `missed` are."""
        guides, quantity = dict(zip(part.names, part.guides, strict=True)), part.evidence.quantity
        upper, seen = (
            sum((w * Fraction(getattr(guides[n], side)) for n, w in weights.items()), Fraction(0))
            for side in ("upper", "empirical_risk")
        )
        alone = next((name for name, weight in weights.items() if weight == 1), None)
        claim = replace(
            like,
            predictor=replace(like.predictor, name=alone),
            upper=float(upper),
            lower=None,
            empirical_risk=float(seen),
            n=part.evidence.n,
            scale=quantity.mean.scale,
        )
        figures = in_terms_of(limit, Statement(claim, quantity))
        return cls(figures, limit, upper, part.evidence, _slice_of(figures) in missed)

    @property
    def slice(self) -> str:
        return _slice_of(self.figures)

    def room(self, loss: Fraction | float) -> float:
        """How far a loss is on the right side of the limit, as a share of the results' range."""
        quantity = self.figures.quantity
        ceiling = self.limit.ceiling(quantity)
        return float(((ceiling or 0) - Fraction(loss)) / result_range(quantity))

    @property
    def is_within(self) -> bool:
        ceiling = self.limit.ceiling(self.figures.quantity)
        return ceiling is None or self.upper <= ceiling

    @property
    def mark(self) -> str:
        return "✓" if self.is_within else "✗" if self.is_missed else "?"

    @property
    def demand(self) -> str:
        least, most = self.limit.min_score, self.limit.max_risk
        return f"≥ {least:.15g}" if least is not None else "" if most is None else f"≤ {most:.15g}"

    def cells(self) -> tuple[str, ...]:
        """Under `HEADER`."""
        figures, n = self.figures, self.figures.claim.n
        bound = figures.guaranteed() + f" {self.mark}" * self.limit.is_set
        return f"{n:,}", figures.observed() if n else "", bound

    def clause(self) -> str:
        """Such as "on ja, 0.7000 on 200 examples, for a limit of ≥ 0.8"."""
        figures = self.figures
        where = f"on {shortened(self.slice, NAME_LENGTH)}, " * bool(self.slice)
        if not figures.claim.n:
            return f"{where}no results"
        return f"{where}{figures.observed()} on {figures.sample()}, for a limit of {self.demand}"


HEADER = ("n", "sample", "own bound")
CAVEAT = (
    "Each row's own bound shows where to look, but is no claim: they may not all be right "
    "together. ✓ is within its limit, ✗ misses it, and ? is undecided."
)


def _slice_of(statement: Statement) -> str:
    on_slice = statement.quantity.layer(OnSlice)
    return on_slice.value if on_slice else ""


def in_terms_of(limit: Limit, statement: Statement) -> Statement:
    """A limit on the risk is shown as one, even for scores."""
    return dataclasses.replace(statement, as_loss=limit.max_risk is not None)


def _worst_first(gauges: list[Gauge]) -> list[Gauge]:
    return sorted(gauges, key=lambda gauge: (not gauge.is_missed, -gauge.upper))


def read_by_gate(certificate: Certificate) -> list[Statement]:
    """The statements that decide the verdict, the worst first. With no gate, the first claim's."""
    gate = certificate.gate
    missed = [certificate.claims[each.claim] for each in gate.missed] if gate else []
    read = gated(statements(certificate), gate.require if gate else ())
    return sorted(read, key=lambda each: (each.claim not in missed, -each.claim.upper))


def _missed_slices(certificate: Certificate, claim: Claim, requirement: int | None) -> set[str]:
    return {
        each.slice or ""
        for each in (certificate.gate.missed if certificate.gate else ())
        if certificate.claims[each.claim] == claim and each.requirement == requirement
    }


def slice_gauges(certificate: Certificate, statement: Statement | None = None) -> list[Gauge]:
    """The worst first, by default for the worst of the candidates that the gate reads."""
    proof, gate = certificate.proofs[certificate.claims[0].proof], certificate.gate
    if not isinstance(proof, WorstSliceProof):
        return []
    claim = (statement or read_by_gate(certificate)[0]).claim
    limit, missed = gate.limit if gate else Limit(), _missed_slices(certificate, claim, None)
    own = {str(claim.predictor.name): Fraction(1)}
    return _worst_first([Gauge.of(part, own, limit, claim, missed) for part in proof.slices])


class Demand(NamedTuple):
    """A requirement, under a name that holds no result, and its slices with the worst first."""

    number: int
    name: str
    gauges: list[Gauge]

    @property
    def title(self) -> str:
        return f"{self.number}. {self.name}"

    @property
    def worst(self) -> Gauge:
        return self.gauges[0]


def demands(certificate: Certificate) -> list[Demand]:
    """A protocol's requirements, for the candidate or the mixture of the first claim."""
    proof, claim = certificate.proofs[0], certificate.claims[0]
    if not isinstance(proof, ProtocolProof):
        return []
    found = []
    for at, (asked, parts) in enumerate(proof.asked(), 1):
        weights, missed = members(asked, proof.choices[0]), _missed_slices(certificate, claim, at)
        gauges = _worst_first([Gauge.of(it, weights, asked.limit, claim, missed) for it in parts])
        found.append(Demand(at, asked.name or _topic(asked, gauges[0]), gauges))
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
