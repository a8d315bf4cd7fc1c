"""From a proof and the figures that a rule found, to claims in the units that the user declared."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

from riskcert.bounds.rounding import float_down, float_up
from riskcert.certificate.proofs import AnyProof
from riskcert.certificate.proofs.base import Outline
from riskcert.certificate.quantities import Quantity, Span
from riskcert.certificate.records import Claim, Part
from riskcert.certificate.statement import promises_nothing


@dataclass(frozen=True)
class Figures:
    """One claim's numbers, for the variable in [0, 1] that its proof bounds.

    `steps` holds the value that the bound has reached after each of the outline's steps, so the
    last is the upper bound.
    """

    risk: float
    steps: tuple[float, ...]
    kl: float | None = None
    lower: float | None = None

    @property
    def upper(self) -> float:
        return self.steps[-1]


@dataclass(frozen=True)
class Argument:
    """A proof, the shares of δ that it spends by key, and the claims that follow."""

    proof: AnyProof
    shares: Mapping[str, float]
    figures: tuple[Figures, ...]
    claims: tuple[Claim, ...]

    @classmethod
    def of(cls, proof: AnyProof, shares: Mapping[str, float], figures: Iterable[Figures]) -> Self:
        """Every word of the claims comes from the proof, so a rule supplies numbers alone."""
        quantity, found = proof.about(), tuple(figures)
        span, pairs = quantity.span(), zip(proof.outlines(), found, strict=True)
        return cls(proof, shares, found, tuple(_claim(quantity, span, *pair) for pair in pairs))

    def forfeiting(self, key: str, delta: float) -> Self:
        """With a share that was paid for something that the claims do not use."""
        return replace(self, shares={**self.shares, key: delta})


def _claim(quantity: Quantity, span: Span, outline: Outline, figures: Figures) -> Claim:
    reached = min(figures.risk, figures.upper)
    parts = [Part("empirical risk", float(span.at(reached)))]
    for name, value in zip(outline.steps, figures.steps, strict=True):
        value = min(max(value, reached), figures.upper)
        parts.append(Part(name, float(span.at(value) - span.at(reached))))
        reached = value

    upper = float_up(span.at(figures.upper))
    lower = None if figures.lower is None else float_down(span.at(figures.lower))
    reason = None
    if promises_nothing(quantity, upper, lower):
        reason = outline.why_vacuous(all_worst=figures.risk >= 1, at_once=figures.steps[0] >= 1)
    return Claim(
        quantity=quantity.claimed_as(),
        subject=quantity.subject,
        predictor=outline.predictor,
        loss=quantity.mean.loss,
        unit=quantity.mean.unit,
        scale=quantity.mean.scale,
        upper=upper,
        lower=lower,
        empirical_risk=float_up(span.at(figures.risk)),
        n=outline.n,
        kl=None if outline.kl_reason or figures.kl is None else float(figures.kl),
        kl_reason=outline.kl_reason,
        bound=outline.bound,
        parts=tuple(parts),
        vacuous=reason is not None,
        vacuous_reason=reason,
    )


def mirrored(upper_of_gain: float) -> float:
    """A lower bound on a loss, from an upper bound on one minus it."""
    return float_down(1 - Fraction(upper_of_gain))
