"""The worst of several true figures: of a candidate's slices, or of a protocol's requirements.

For one candidate, the true worst is one fixed figure, so the worst of the bounds covers it with no
split of δ among them. The other bounds may well be wrong. They are kept as guides, never as claims.
"""

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Derived, Outline, Proof
from riskcert.certificate.proofs.methods import PER_CANDIDATE
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.quantities import Mean, Measured, OnSlice, Qualified, Quantity, abridged
from riskcert.certificate.records import Predictor, Record, Scale
from riskcert.errors import VerificationError

if TYPE_CHECKING:
    from riskcert.certificate.protocol import Protocol, Requirement


class Guide(Record, frozen=True):
    """One candidate's own figures in one component, as losses. It is not a claim."""

    upper: float
    empirical_risk: float


class Guided(Record, frozen=True):
    """A component of a worst-of, with a guide for each of the candidates that it bounds."""

    evidence: SelectionProof
    guides: tuple[Guide, ...]

    @property
    def names(self) -> list[str]:
        proof = self.evidence
        return [proof.candidates[each.members[0]].name for each in proof.posteriors]

    @property
    def slice(self) -> OnSlice:
        if not isinstance(quantity := self.evidence.quantity, OnSlice):
            raise VerificationError("one of its slices is no slice")
        return quantity


Components = Annotated[tuple[Guided, ...], Meta(min_length=1)]


class WorstSlice(Qualified, frozen=True, tag="worst-slice"):
    """It is no mean, so it is not in `AnyQuantity`."""

    column: str
    count: int

    def claimed_as(self) -> str:
        return f"worst slice {self.of.claimed_as()}"

    def phrase(self, predictor: str) -> str:
        which = "its only slice" if self.count == 1 else f"the worst of its {self.count:,} slices"
        return f"{self.of.phrase(predictor).rstrip(',')}, on {which} by {self.column},"

    def title(self) -> str:
        return f"{self.of.title()} on the worst slice"

    def population(self) -> str:
        return f"{self.of.population()} of that slice"

    def counted(self, n: int) -> str:
        return f"{self.of.counted(n)} in the smallest slice"


class Shortfall(Qualified, frozen=True, tag="shortfall"):
    """The most by which a true figure misses its limit, as a share of its results' range.

    With `whole_examples`, it is of a mixture whose candidates' runs were reduced one by one. That
    bounds a mixture which draws once for an example, and not one which draws for each run.
    """

    name: ClassVar[str] = "shortfall"

    count: int
    whole_examples: bool = False

    def measure(self) -> str:
        return "shortfall"

    def claimed_as(self) -> str:
        """Gates and sentences know a protocol's claims by it, however the rows were drawn."""
        return self.name

    def phrase(self, predictor: str) -> str:
        which_mean = self.mean.aside("with each {} weighing the same").strip(", ")
        terms = [which_mean] if which_mean else []
        terms += ["with all the runs of an example sent to one candidate"] * self.whole_examples
        aside = f", {' and '.join(terms)}," if terms else ""
        return f"{predictor}{aside}"

    def counted(self, n: int) -> str:
        return f"{self.of.counted(n)}, at least"


SHORTFALLS = Scale(-2.0, 2.0)
"""A difference and its limit each lie within one range of 0."""


def _common_bound(parts: tuple[Guided, ...]) -> str:
    """The exact bound is Gaffke's under its older name."""
    return max(part.evidence.bound for part in parts)


def _emptiness(parts: tuple[Guided, ...]) -> str | None:
    empty = (part.evidence.quantity.topic() for part in parts if not part.evidence.n)
    return next((f"there are no results for the {topic}" for topic in empty), None)


def _joins_runs(quantity: Quantity) -> bool:
    """Whether an example's result is its worst run or its pass@k, and so no mean of its runs."""
    rule = measured.results if (measured := quantity.layer(Measured)) else None
    return quantity.mean.worst_run or bool(rule and (rule.pass_at or rule.repeats == "all"))


def _covered(parts: tuple[Guided, ...]) -> Premise:
    values = abridged([part.slice.value for part in parts])
    return premise("slices-covered", column=parts[0].slice.column, values=values)


class WorstSliceProof(Derived, frozen=True, tag="worst-slice"):
    """For each candidate, the worst of its bounds on the `slices`, which all use one share of δ."""

    bounds: ClassVar[tuple[str, ...]] = PER_CANDIDATE
    derivation: ClassVar[str] = "the worst of the slices, which all ask one question"

    slices: Components

    def components(self) -> tuple[Proof, ...]:
        return tuple(part.evidence for part in self.slices)

    def prefix(self, position: int) -> str:
        return ""

    def about(self) -> WorstSlice:
        first = self.slices[0].slice
        return WorstSlice(first.of, first.column, len(self.slices))

    def outlines(self) -> tuple[Outline, ...]:
        n, bound = min(part.evidence.n for part in self.slices), _common_bound(self.slices)
        return tuple(
            replace(each, n=n, bound=bound, obstacle=each.obstacle or _emptiness(self.slices))
            for each in super().outlines()
        )

    def premises(self) -> tuple[Premise, ...]:
        return (*super().premises(), _covered(self.slices))

    def purpose(self, key: str) -> str | None:
        return "the upper bound on the worst slice" if key == "upper" else None


class ProtocolProof(Derived, frozen=True, kw_only=True, tag="protocol"):
    """The greatest shortfall from the requirements of `protocol`, a text with the hash `sha256`.

    `requirements` has a component for each of their slices. Each of `choices` is what one claim
    puts in the place of an unnamed candidate: weights, over their sum, on the candidates. A mixture
    that is chosen from the results has no fixed worst requirement, so there each component has a
    share of δ of its own.
    """

    bounds: ClassVar[tuple[str, ...]] = PER_CANDIDATE
    derivation: ClassVar[str] = "the protocol's hash, its questions and the greatest shortfall"

    protocol: str
    sha256: str
    choices: tuple[dict[str, Annotated[int, Meta(ge=1, le=10**6)]], ...]
    requirements: Annotated[tuple[Components, ...], Meta(min_length=1)]

    @property
    def parsed(self) -> "Protocol":
        from riskcert.certificate.protocol import parse_protocol

        return parse_protocol(self.protocol)

    @property
    def parts(self) -> tuple[Guided, ...]:
        return tuple(part for parts in self.requirements for part in parts)

    def asked(self) -> list[tuple["Requirement", tuple[Guided, ...]]]:
        if len(self.parsed.require) != len(self.requirements):
            raise VerificationError("it does not answer each of its protocol's requirements")
        return list(zip(self.parsed.require, self.requirements, strict=True))

    def components(self) -> tuple[Proof, ...]:
        return tuple(part.evidence for part in self.parts)

    def prefix(self, position: int) -> str:
        return f"{position}:" if self.parsed.mixes else ""

    def about(self) -> Shortfall:
        quantities = [parts[0].evidence.quantity for parts in self.requirements]
        mixes = any(len(weights) > 1 for weights in self.choices)
        mean = quantities[0].mean
        return Shortfall(
            Mean("shortfall", SHORTFALLS, mean.unit, weighing=mean.weighing),
            len(quantities),
            whole_examples=mixes and any(map(_joins_runs, quantities)),
        )

    def outlines(self) -> tuple[Outline, ...]:
        parts = self.parts
        return tuple(
            Outline(
                predictor=self._predictor(weights),
                bound=_common_bound(parts),
                n=min(part.evidence.n for part in parts),
                steps=("allowance",),
                kl_reason="not used: each requirement has a bound of its own",
                obstacle=_emptiness(parts),
            )
            for weights in self.choices
        )

    def _predictor(self, weights: dict[str, int]) -> Predictor:
        named = [each.candidate for each in self.parsed.require if each.candidate]
        if len(weights) > 1:
            shares = (
                f"{100 * w / sum(weights.values()):.6g}% to {name}" for name, w in weights.items()
            )
            text = f"the mixture that sends, at random, {' and '.join(shares)}"
            return Predictor("randomised", text)
        first, *others = dict.fromkeys([*weights, *named])
        text = f"the candidate{'s' * bool(others)} {', '.join([first, *others])}"
        return Predictor("fixed", text, first if weights or not others else None)

    def premises(self) -> tuple[Premise, ...]:
        protocol, unit = self.parsed, self.about().mean.unit
        # The protocol, not a prior, says which candidates were in the running.
        inner = [each for each in super().premises() if each.code != "prior-first"]
        own = [premise("protocol-first", sha256=self.sha256)]
        if protocol.tried:
            own.append(premise("tried", tried=protocol.tried, rival="candidate", unit=unit))
        covered = [_covered(parts) for requirement, parts in self.asked() if requirement.by]
        return (*own, *inner, *covered)

    def purpose(self, key: str) -> str | None:
        if not self.parsed.mixes:
            return (
                "the greatest shortfall, whichever requirement has it" if key == "upper" else None
            )
        position, _, side = key.partition(":")
        places = [(at, part) for at, parts in enumerate(self.requirements, 1) for part in parts]
        if side != "upper" or position not in map(str, range(len(places))):
            return None
        at, part = places[int(position)]
        return f"requirement {at}: the {part.evidence.quantity.topic()}"


def members(requirement: "Requirement", weights: dict[str, int]) -> dict[str, Fraction]:
    """Whose figures a requirement reads, and their weights. A baseline's own difference is 0."""
    if requirement.candidate:
        return {requirement.candidate: Fraction(1)}
    total = sum(weights.values())
    return {n: Fraction(w, total) for n, w in weights.items() if n != requirement.baseline}


def result_range(quantity: Quantity) -> Fraction:
    return quantity.mean.span().width
