"""Weights over candidates: the prior, and posteriors that the user supplies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskcert.bounds.rounding import down, ratio_down
from riskcert.certificate.proofs.selection import GivenPrior, LearntPrior, PriorOrigin, UniformPrior
from riskcert.errors import InputError, refusal
from riskcert.evidence.summary import Losses
from riskcert.rules.budget import checked_count

Weights = Mapping[Any, float] | ArrayLike

# Weights typed to a few decimals rarely add up to exactly 1.
_SUM_TOLERANCE = 0.005
_SMALLEST_MASS = 1e-300


@dataclass(frozen=True)
class Prior:
    """Masses whose exact sum is at most 1, and where they came from."""

    masses: NDArray[np.float64]
    origin: PriorOrigin

    @classmethod
    def uniform(cls, count: int, tried: int | None = None) -> Self:
        tried = count if tried is None else checked_count(tried, "The number tried")
        if tried < count:
            raise InputError(
                f"The number tried is {tried}, but the table has {count} candidates. "
                "Give the total tried, these included."
            )
        return cls(np.full(count, ratio_down(1, tried)), UniformPrior(tried))

    @classmethod
    def given(cls, weights: Weights, names: Sequence[str]) -> Self:
        """Mass left over below 1 stays with candidates that are not in the table."""
        masses = _aligned(weights, names, "prior", absent=None)
        total = math.fsum(masses)
        if not 0 < total <= 1 + _SUM_TOLERANCE:
            raise InputError(
                f"The prior's weights add up to {total:g}. They must add up to more than 0 and "
                "at most 1: divide them by their sum."
            )
        overspent = math.fsum([*masses, -1.0]) > 0
        return cls(_normalised_down(masses) if overspent else masses, GivenPrior())

    @classmethod
    def learnt(cls, set_aside: Losses, share: float, seed: int, sharpness: float) -> Self:
        totals = set_aside.totals()
        masses = _normalised_down(np.exp(-sharpness * (totals - totals.min())))
        return cls(masses, LearntPrior(share, seed, set_aside.n, sharpness))

    def typical_kl(self) -> float:
        """The KL of one candidate, averaged over the prior: the guess that methods are tuned to."""
        if isinstance(self.origin, UniformPrior):
            return math.log(self.origin.tried)
        masses = self.masses[self.masses > 0]
        return float(-(masses @ np.log(masses)) / masses.sum())


@dataclass(frozen=True)
class Choice:
    """A posterior: positive `weights`, over their sum, on the candidates at `members`."""

    members: NDArray[np.intp]
    weights: NDArray[np.float64]

    @classmethod
    def on(cls, candidate: int) -> Self:
        return cls(np.array([candidate]), np.ones(1))

    @classmethod
    def of_weights(cls, weights: NDArray[np.float64], *, above: float = 0.0) -> Self:
        members = np.flatnonzero(weights > above)
        kept = weights[members]
        return cls(members, kept / kept.sum())

    def sorted_by(self, places: NDArray[np.intp]) -> Self:
        """The same posterior, with its members in the order of their `places`."""
        if len(self.members) == 1:
            return self
        order = np.argsort(places[self.members])
        return type(self)(self.members[order], self.weights[order])

    @classmethod
    def given(cls, weights: Weights | str, names: Sequence[str]) -> Self:
        """A candidate's name, a weight for each candidate, or weights by name for some."""
        by_name = {weights: 1.0} if isinstance(weights, str) else weights
        aligned = _aligned(by_name, names, "posterior", absent=0.0)
        total = math.fsum(aligned)
        if abs(total - 1) > _SUM_TOLERANCE:
            raise InputError(
                f"The posterior's weights add up to {total:g}, not 1. Divide them by their sum."
            )
        return cls.of_weights(aligned)


def check_prior_choice(prior: Weights | None, learn_prior: float | None, tried: int | None) -> None:
    if tried is not None and (prior is not None or learn_prior is not None):
        raise refusal(
            "{tried=} cannot be combined with {prior=} or {learn_prior=}: the shortlist in the "
            "table has already seen every row. Use it alone, or put every candidate in the table."
        )
    if prior is not None and learn_prior is not None:
        raise refusal("Give a prior or learn one, not both: drop {prior=} or {learn_prior=}.")
    if learn_prior is not None and not (isinstance(learn_prior, Real) and 0 < learn_prior < 1):
        raise InputError(
            f"The share of rows for learning the prior is {learn_prior!r}. "
            "Give a number between 0 and 1, such as 0.2."
        )


def _normalised_down(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    masses = weights / math.fsum(weights)
    return np.where(masses < _SMALLEST_MASS, 0.0, down(masses, 4))


def _aligned(
    weights: Weights, names: Sequence[str], role: str, *, absent: float | None
) -> NDArray[np.float64]:
    """One checked weight for each name. `absent` stands in for names that a mapping leaves out."""
    listed: Any = weights
    # A pandas Series with labels is a mapping too; taking it by position would mix up candidates.
    if hasattr(listed, "items") and type(getattr(listed, "index", None)).__name__ != "RangeIndex":
        listed = _by_name({str(key): value for key, value in listed.items()}, names, role, absent)
    try:
        aligned = np.array(listed, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The {role} must be numbers, one for each candidate: {error}") from error
    if aligned.shape != (len(names),):
        raise InputError(
            f"The {role} has shape {aligned.shape}, but the table has {len(names)} candidates. "
            "Give one weight for each."
        )
    unusable = np.flatnonzero(~((aligned >= 0) & (aligned <= 1 + _SUM_TOLERANCE)))
    if unusable.size:
        raise InputError(
            f"The {role} gives {names[unusable[0]]!r} the weight {aligned[unusable[0]]:g}. "
            "Weights are probabilities: from 0 to 1, adding up to 1."
        )
    return aligned


def _by_name(
    weights: dict[str, float], names: Sequence[str], role: str, absent: float | None
) -> list[float | None]:
    if strangers := weights.keys() - set(names):
        raise InputError(
            f"The {role} names {min(strangers)!r}, which is not a candidate in the table. "
            f"Its candidates start {', '.join(map(repr, names[:3]))}."
        )
    if absent is None and len(weights) < len(names):
        omitted = next(name for name in names if name not in weights)
        raise InputError(f"The {role} has no weight for {omitted!r}. Give one, even if it is 0.")
    return [weights.get(name, absent) for name in names]
