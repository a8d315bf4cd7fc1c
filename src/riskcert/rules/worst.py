"""The worst slice, and the greatest shortfall from a protocol, from their components' bounds."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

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
from riskcert.rules.methods.bound import Floats
from riskcert.rules.selection.event import Event, argue_each, uppers_each
from riskcert.rules.selection.priors import Choice

_MOST_CANDIDATES_LISTED, _MOST_BOUNDS_LISTED = 100, 2000
# More than floats can lose in a search, so that what it finds to pass does pass.
_SPARE = 1e-12

Choices = Sequence[dict[str, int]]
"""Each is a candidate or a mixture, as weights by name."""


def most_listed(components: int) -> int:
    """How many candidates get claims unasked, where each takes a bound in so many components."""
    return min(_MOST_CANDIDATES_LISTED, max(1, _MOST_BOUNDS_LISTED // components))


class Component(NamedTuple):
    """One slice of one question. Without a requirement, its limit is a loss of 0."""

    event: Event
    requirement: Requirement | None = None

    def members(self, weights: dict[str, int]) -> Mapping[str, Fraction | int]:
        return members(self.requirement, weights) if self.requirement else weights

    def excesses(self, uppers: Floats, choices: Choices) -> list[float]:
        quantity, span = self.event.quantity, self.event.quantity.span()
        ceiling = float(self.requirement.ceiling(quantity)) if self.requirement else 0.0
        width, (least, reach) = float(result_range(quantity)), map(float, quantity.extent())
        losses = float(span.least) + float(span.width) * (uppers + _SPARE)
        own = dict(zip(self.event.names, losses.clip(least, least + reach).tolist(), strict=True))
        mixed = (sum(float(w) * own[n] for n, w in self.members(each).items()) for each in choices)
        return [(loss - ceiling) / width for loss in mixed]

    def involved(self, choices: Choices) -> list[Choice]:
        places = {name: at for at, name in enumerate(self.event.names)}
        names = sorted({name for weights in choices for name in self.members(weights)})
        return [Choice.on(places[name]) for name in names]


def excesses(components: Sequence[Component], choices: Choices) -> list[list[float]]:
    """By how much each choice's bound is above each limit, as a share of the results' range."""
    uppers = uppers_each([each.event for each in components])
    return [each.excesses(own, choices) for each, own in zip(components, uppers, strict=True)]


def greatest_excess(components: Sequence[Component], choices: Choices) -> list[float]:
    """For ranking the choices. What is then claimed of them is worked out exactly."""
    greatest: list[float] = np.max(excesses(components, choices), axis=0).tolist()
    return greatest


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


def argue_protocol(text: str, asked: Sequence[Sequence[Component]], choices: Choices) -> Argument:
    """`asked` has the components of each requirement."""
    flat = [each for components in asked for each in components]
    arguments = iter(argue_each([e.event for e in flat], [e.involved(choices) for e in flat]))
    argued = [[(each, next(arguments)) for each in components] for components in asked]
    proof = ProtocolProof(
        protocol=text,
        sha256=text_hash(text),
        choices=tuple(choices),
        requirements=tuple(tuple(_guided(argument) for _, argument in own) for own in argued),
    )
    parts = [part for own in argued for part in own]
    shares = {
        proof.prefix(at) + key: delta
        for at, (_, argument) in enumerate(parts)
        for key, delta in argument.shares.items()
    }

    def greatest(figure: str) -> list[float]:
        low, high = Fraction(SHORTFALLS.low), Fraction(SHORTFALLS.high)
        columns = zip(*(_shortfalls(*part, choices, figure) for part in parts), strict=True)
        return [float_up((min(max(*own, low), high) - low) / (high - low)) for own in columns]

    pairs = zip(greatest("empirical_risk"), greatest("upper"), strict=True)
    return Argument.of(proof, shares, (Figures(risk, (upper,)) for risk, upper in pairs))


def _shortfalls(
    component: Component, argument: Argument, choices: Choices, figure: str
) -> Iterator[Fraction]:
    assert component.requirement is not None
    quantity = argument.proof.about()
    ceiling, width = component.requirement.ceiling(quantity), result_range(quantity)
    losses = {claim.predictor.name: Fraction(getattr(claim, figure)) for claim in argument.claims}
    for weights in choices:
        loss = sum(weight * losses[name] for name, weight in component.members(weights).items())
        yield (loss - ceiling) / width
