"""Replays the worst slice and a protocol's greatest shortfall.

Their components may draw on one share of δ because, for each candidate, only the component that is
truly worst has to be right. Which one that is differs between candidates, so each component must
bound single candidates, and give each the same part of δ as the other components do.
"""

import functools
from collections.abc import Iterator, Sequence
from fractions import Fraction

from flint import arb
from msgspec.structs import replace

from riskcert.certificate.families import CANDIDATES
from riskcert.certificate.proofs.methods import PER_CANDIDATE
from riskcert.certificate.proofs.selection import GivenPrior, LearntPrior
from riskcert.certificate.proofs.worst import (
    SHORTFALLS,
    Guided,
    ProtocolProof,
    WorstSliceProof,
    members,
    result_range,
)
from riskcert.certificate.protocol import Protocol, Requirement, text_hash
from riskcert.certificate.quantities import Judged, Macro
from riskcert.certificate.reading import Measure
from riskcert.errors import InputError, VerificationError, with_flags
from riskcert.verifier.arithmetic import exact_top
from riskcert.verifier.replay import Proved, require
from riskcert.verifier.rules.derived import Components

_GUIDE_SLACK = Fraction(1, 10**5)
_CLOSE = Fraction(1, 10**7)


def worst_slice(proof: WorstSliceProof, components: Components) -> Sequence[Proved]:
    first = proof.slices[0]
    for part, proved in zip(proof.slices, components, strict=True):
        _check_component(part, proved)
        require(
            replace(part.slice, value="") == replace(first.slice, value=""),
            "its slices do not all ask the same question",
        )
        require(_prior(part) == _prior(first), "its slices differ in their candidates or prior")
    _check_distinct(proof.slices)
    return [_worst(own) for own in zip(*components, strict=True)]


def _prior(part: Guided) -> object:
    proof = part.evidence
    masses = {each.name: each.prior for each in proof.candidates}
    return part.names, masses, proof.prior, proof.candidate_count


def _worst(own: Sequence[Proved]) -> Proved:
    def greatest(balls: Sequence[arb]) -> arb:
        return max(balls, key=exact_top)

    return Proved(
        empirical_risk=greatest([each.empirical_risk for each in own]),
        upper=greatest([each.upper for each in own]),
        steps=lambda: [*map(greatest, zip(*(each.steps() for each in own), strict=False))],
        kl=own[0].kl,
    )


def _check_distinct(parts: Sequence[Guided]) -> None:
    require(len({part.slice.value for part in parts}) == len(parts), "it lists a slice twice")


def _check_component(part: Guided, proved: Sequence[Proved]) -> None:
    proof, span = part.evidence, part.evidence.quantity.span()
    require(
        proof.bound in PER_CANDIDATE
        and proof.family == CANDIDATES
        and all(len(each.members) == 1 for each in proof.posteriors)
        and not (proof.two_sided or proof.anytime or isinstance(proof.prior, LearntPrior)),
        "a worst-of needs one-sided bounds on single candidates, under one prior",
    )
    require(
        len(part.guides) == len(proved) == len({*part.names}), "its guides do not match its bounds"
    )
    for guide, own in zip(part.guides, proved, strict=True):
        require(own.upper.is_finite(), "a guide cannot be recomputed")
        excess = Fraction(guide.upper) - span.at(exact_top(own.upper))
        error = Fraction(guide.empirical_risk) - span.at(exact_top(own.empirical_risk))
        size = max(abs(span.least), span.width)
        require(
            0 <= excess <= size * _GUIDE_SLACK and abs(error) <= size * _CLOSE,
            "a guide is not the figure that its evidence gives",
        )


def protocol(proof: ProtocolProof, components: Components) -> Sequence[Proved]:
    require(text_hash(proof.protocol) == proof.sha256, "its protocol does not have the stated hash")
    for part, proved in zip(proof.parts, components, strict=True):
        _check_component(part, proved)
    try:
        choices = _choice_count(proof)
        for requirement, parts in proof.asked():
            _check_questions(proof.parsed, requirement, parts)
            for part in parts:
                _check_masses(proof.parsed, requirement, part, choices)
        return [_shortfall(proof, weights, components) for weights in proof.choices]
    except InputError as error:
        reason = with_flags(error).rstrip(".")
        raise VerificationError(f"its protocol is wrong: {reason}") from error


def _choice_count(proof: ProtocolProof) -> int:
    """Among how many candidates the protocol chooses, once each choice is known to be one."""
    plan = proof.parsed
    tables = {
        part.evidence.candidate_count + (part.evidence.quantity.baseline is not None)
        for part in proof.parts
    }
    units = {part.evidence.quantity.mean.unit for part in proof.parts}
    require(len(tables) == len(units) == 1, "its requirements are about different tables")
    if all(each.candidate for each in plan.require):
        require(proof.choices == ({},), "it chooses a candidate, though its protocol names them")
        return 1
    listed = plan.costs or plan.prior
    for weights in proof.choices:
        require(
            (len(weights) == 1 or (plan.mixes and len(weights) > 1))
            and all(name in listed if listed else name not in plan.baselines for name in weights),
            "it chooses what its protocol does not offer",
        )
    count = len(listed) or tables.pop() - len(plan.baselines)
    require(count == 1 or (count > 1 and bool(plan.choose)), "its protocol allows no choice")
    return count


def _check_questions(plan: Protocol, requirement: Requirement, parts: Sequence[Guided]) -> None:
    read, first = plan.options, parts[0].evidence.quantity
    macro, scale = first.layer(Macro), first.mean.scale
    tasks = requirement.tasks or (macro.tasks if macro else ())
    values: Sequence[str | None] = [None]
    if requirement.by:
        _check_distinct(parts)
        values = requirement.slices or [part.slice.value for part in parts]
    judged, sizes = first.layer(Judged), [part.evidence.n for part in parts if part.evidence.n]
    asked = functools.partial(
        requirement.quantity,
        first.mean,
        read,
        requirement.baseline,
        tasks=tasks,
        seed=plan.seed,
        labels=min(sizes, default=0) if judged and judged.weight else 0,
        smallest=min(sizes, default=0) // (len(tasks) if macro and macro.apart and tasks else 1),
    )
    require(
        [part.evidence.quantity for part in parts] == [asked(value=value) for value in values]
        and bool(tasks) == bool(requirement.macro),
        "it does not ask what its protocol requires",
    )
    measure = requirement.measure(read) or Measure()
    if not (measure.value or measure.has_cutoff):
        measure = Measure(direction=read.direction, loss_range=read.loss_range or (0.0, 1.0))
    require(
        scale is not None and measure.scale(scale) == scale,
        "it has another range or direction than its protocol",
    )


def _check_masses(plan: Protocol, requirement: Requirement, part: Guided, choices: int) -> None:
    require(part.evidence.prior == GivenPrior(), "its prior is not its protocol's")
    for each in part.evidence.candidates:
        due = plan.mass(None if requirement.candidate else each.name, choices)
        require(
            due * (1 - _CLOSE) <= Fraction(each.prior) <= due,
            f"{each.name!r} does not have the part of δ that its protocol gives it",
        )


def _shortfall(proof: ProtocolProof, weights: dict[str, int], components: Components) -> Proved:
    def misses(side: str) -> Iterator[Fraction]:
        figures = iter(components)
        for requirement, parts in proof.asked():
            read = members(requirement, weights)
            for part in parts:
                quantity, own = part.evidence.quantity, next(figures)
                by_name = dict(zip(part.names, own, strict=True))
                require(read.keys() <= by_name.keys(), "a requirement lacks its candidate's bound")
                loss = sum(
                    weight * quantity.span().at(exact_top(getattr(by_name[name], side)))
                    for name, weight in read.items()
                )
                yield (loss - requirement.ceiling(quantity)) / result_range(quantity)

    def placed(side: str) -> arb:
        low, high = Fraction(SHORTFALLS.low), Fraction(SHORTFALLS.high)
        share = (min(max(*misses(side), low), high) - low) / (high - low)
        return arb(share.numerator) / share.denominator

    return Proved(empirical_risk=placed("empirical_risk"), upper=placed("upper"), steps=list)
