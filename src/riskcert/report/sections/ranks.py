"""Ranks in words: who could be best, and who is surely near the top."""

import math
from typing import NamedTuple

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.ranks import RankProof
from riskcert.certificate.statement import confidence
from riskcert.report.explanations import NAME_LENGTH, name_list
from riskcert.report.sections import Section
from riskcert.text import shortened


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
    ordered, pairs = sum(each.best - 1 for each in everyone), math.comb(len(everyone), 2)
    how_sure = "Surely" if len(contenders) == 1 else "Could be"
    findings = [f"{how_sure} best: {name_list(contenders)}."]
    if 1 < proof.top < len(everyone):
        surely = [each.name for each in everyone if each.worst <= proof.top]
        maybe = [each.name for each in everyone if each.best <= proof.top < each.worst]
        findings.append(f"Surely in the top {proof.top}: {name_list(surely)}.")
        findings += [f"May be in the top {proof.top}: {name_list(maybe)}."] * bool(maybe)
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
            (shortened(each.name, NAME_LENGTH), seen(total), each.ranks)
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
