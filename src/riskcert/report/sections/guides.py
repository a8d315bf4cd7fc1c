"""The own figures of slices and requirements. They are guides: only the worst is a claim."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from msgspec.structs import replace

from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.gate import Limit, gated
from riskcert.certificate.proofs.worst import Guided, WorstSliceProof, result_range
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.records import Claim
from riskcert.certificate.statement import Statement
from riskcert.report.sections import Section

HEADER = ("n", "sample", "guide")


@dataclass(frozen=True)
class Gauge:
    """One guide against its limit. It is worded as a statement would be, though it is none."""

    figures: Statement
    limit: Limit
    upper: Fraction

    @classmethod
    def of(
        cls, part: Guided, weights: Mapping[str, Fraction], limit: Limit, like: Claim
    ) -> "Gauge":
        guides, quantity = dict(zip(part.names, part.guides, strict=True)), part.evidence.quantity
        upper, seen = (
            sum((w * Fraction(getattr(guides[n], side)) for n, w in weights.items()), Fraction(0))
            for side in ("upper", "empirical_risk")
        )
        claim = replace(
            like,
            upper=float(upper),
            empirical_risk=float(seen),
            n=part.evidence.n,
            scale=quantity.mean.scale,
        )
        # A limit on the risk is shown as one, even for scores.
        return cls(Statement(claim, quantity, as_loss=limit.max_risk is not None), limit, upper)

    @property
    def slice(self) -> str:
        on_slice = self.figures.quantity.layer(OnSlice)
        return on_slice.value if on_slice else ""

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
    def demand(self) -> str:
        least, most = self.limit.min_score, self.limit.max_risk
        return f"≥ {least:.15g}" if least is not None else "" if most is None else f"≤ {most:.15g}"

    def cells(self) -> tuple[str, ...]:
        """Under `HEADER`."""
        figures, n = self.figures, self.figures.claim.n
        mark = (" ✓" if self.is_within else " ✗") * self.limit.is_set
        return f"{n:,}", figures.observed() if n else "", figures.guaranteed() + mark

    def clause(self) -> str:
        """A clause such as "0.70 on 200 examples gives the guide 0.61, for a limit of ≥ 0.8"."""
        figures, n = self.figures, self.figures.claim.n
        if not n:
            return "it has no results"
        sample = f"{figures.observed()} on {n:,} {figures.quantity.counted(n)}"
        return f"{sample} gives the guide {figures.guaranteed()}, for a limit of {self.demand}"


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
