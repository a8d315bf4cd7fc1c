"""The worst slice, and the greatest shortfall from a protocol, from their components' bounds."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from riskcert.bounds.rounding import float_up
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.worst import (
    SHORTFALLS,
    Guide,
    Guided,
    ProtocolProof,
    WorstSliceProof,
    members,
    result_range,
)
from riskcert.certificate.protocol import Requirement, text_hash
from riskcert.rules.claims import Argument, Figures


class Answered(NamedTuple):
    """A requirement, and an argument for each of its slices."""

    requirement: Requirement
    arguments: Sequence[Argument]


def _guided(argument: Argument) -> Guided:
    assert isinstance(argument.proof, SelectionProof)
    guides = (Guide(claim.upper, claim.empirical_risk) for claim in argument.claims)
    return Guided(argument.proof, tuple(guides))


def argue_worst_slice(slices: Sequence[Argument]) -> Argument:
    """The arguments have one prior and one δ, and list the same candidates in the same order."""

    def worst(own: Sequence[Figures]) -> Figures:
        steps = tuple(map(max, zip(*(each.steps for each in own), strict=True)))
        return Figures(max(each.risk for each in own), steps, own[0].kl)

    figures = zip(*(argument.figures for argument in slices), strict=True)
    proof = WorstSliceProof(tuple(map(_guided, slices)))
    return Argument.of(proof, slices[0].shares, map(worst, figures))


def shortfalls(
    answered: Sequence[Answered], choices: Sequence[dict[str, int]], *, observed: bool = False
) -> list[list[Fraction]]:
    """Components × choices: by how much each bound misses its limit, or each `observed` figure."""
    rows = []
    for requirement, arguments in answered:
        for argument in arguments:
            quantity = argument.proof.about()
            ceiling, width = requirement.ceiling(quantity), result_range(quantity)
            losses = {
                claim.predictor.name: Fraction(claim.empirical_risk if observed else claim.upper)
                for claim in argument.claims
            }
            mixed = (
                sum(weight * losses[name] for name, weight in members(requirement, each).items())
                for each in choices
            )
            rows.append([(loss - ceiling) / width for loss in mixed])
    return rows


def argue_protocol(
    text: str, answered: Sequence[Answered], choices: Sequence[dict[str, int]]
) -> Argument:
    proof = ProtocolProof(
        protocol=text,
        sha256=text_hash(text),
        choices=tuple(choices),
        requirements=tuple(tuple(map(_guided, arguments)) for _, arguments in answered),
    )
    arguments = [argument for _, arguments in answered for argument in arguments]
    shares: Mapping[str, float] = {
        proof.prefix(at) + key: delta
        for at, argument in enumerate(arguments)
        for key, delta in argument.shares.items()
    }

    def greatest(*, observed: bool) -> list[float]:
        low, high = Fraction(SHORTFALLS.low), Fraction(SHORTFALLS.high)
        columns = zip(*shortfalls(answered, choices, observed=observed), strict=True)
        return [float_up((min(max(*own, low), high) - low) / (high - low)) for own in columns]

    pairs = zip(greatest(observed=True), greatest(observed=False), strict=True)
    return Argument.of(proof, shares, (Figures(risk, (upper,)) for risk, upper in pairs))
