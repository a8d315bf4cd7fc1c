"""Ranks in words: who could be best, and who is surely near the top."""

from collections.abc import Sequence
from typing import NamedTuple

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.ranks import RankProof
from riskcert.certificate.statement import confidence
from riskcert.report.sections.section import Section
from riskcert.text import shortened

_NAMES_SHOWN = 10
_NAME_LENGTH = 80


class Standing(NamedTuple):
    name: str
    best: int
    seen: int
    worst: int

    @property
    def ranks(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best} to {self.worst}"


def standings(certificate: Certificate) -> list[Standing]:
    return [
        Standing(name, round(claim.lower), round(claim.empirical_risk), round(claim.upper))
        for claim in certificate.claims
        if claim.quantity == "rank" and claim.lower and (name := claim.predictor.name) is not None
    ]


def of_ranks(certificate: Certificate) -> Section | None:
    proof = certificate.proofs[certificate.claims[0].proof]
    if not isinstance(proof, RankProof):
        return None
    everyone, mean = standings(certificate), proof.quantity.of
    contenders = [each.name for each in everyone if each.best == 1]
    ordered, pairs = (
        sum(each.best - 1 for each in everyone),
        len(everyone) * (len(everyone) - 1) // 2,
    )
    findings = [f"{'Surely' if len(contenders) == 1 else 'Could be'} best: {_listed(contenders)}."]
    if 1 < proof.top < len(everyone):
        surely = [each.name for each in everyone if each.worst <= proof.top]
        maybe = [each.name for each in everyone if each.best <= proof.top < each.worst]
        findings.append(f"Surely in the top {proof.top}: {_listed(surely)}.")
        findings += [f"May be in the top {proof.top}: {_listed(maybe)}."] * bool(maybe)
    findings.append(f"The order of {ordered:,} of the {pairs:,} pairs is certified.")

    def seen(total: int) -> str:
        loss = float(mean.span().at(total / (proof.n * 2**30)))
        return f"{mean.top - loss if mean.scores else loss:.4f}"

    return Section(
        key="ranks",
        heading="The ranks, which all hold together",
        findings=findings,
        header=("candidate", f"{mean.measure()} on the sample", "true rank"),
        rows=[
            (shortened(each.name, _NAME_LENGTH), seen(total), each.ranks)
            for each, total in zip(everyone, proof.totals, strict=False)
        ],
        limits=[
            "Ranges that overlap do not show that two candidates are equal, and ranges that do "
            "not overlap say nothing of how large the gap is."
        ],
        stands_alone=True,
        highlights=[
            (f"{len(contenders):,} of {len(everyone):,}", "could be best"),
            (f"{ordered:,} of {pairs:,}", "pairs ordered"),
            (f"{proof.n:,}", mean.unit + "s" * (proof.n != 1)),
            (confidence(certificate.delta), "confidence"),
        ],
        meaning=[
            f"A candidate's true rank is its place by {mean.measure()} over all "
            f"{mean.population()} from the same source, including those that nobody has seen yet. "
            "Rank 1 is the best.",
            "A sample can put two candidates in the wrong order by luck. So every pair is compared "
            "row by row, and a candidate's range runs from just below those that are shown to beat "
            "it to just above those that it is shown to beat.",
        ],
    )


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(shortened(name, _NAME_LENGTH) for name in names[:_NAMES_SHOWN]) or "none"
    return f"{shown} and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else shown
