"""Proposals for Metropolis-Hastings moves on a target of the form prior × G.

Each returns new points and, for each, ln [prior(new)·q(old | new) / (prior(old)·q(new | old))].
Accepting with chance min(1, exp(that)·G(new)/G(old)) is then reversible for the target, whatever G
is. A proposal is frozen, and treats each particle apart from the others.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from riskcert.errors import InputError
from riskcert.posteriors.distributions import Distribution, Points, Product
from riskcert.posteriors.factors import Floats
from riskcert.posteriors.samplers import from_generator, require_memoryless

_AIMED_ACCEPTANCE = 0.25
_PROPOSED = 16
# Beyond this many entries, correlations cost more than a few hundred particles can tell of them.
_MOST_CORRELATED = 256
# Of two equal samples from one distribution, one has the top 40 with a chance below 2⁻⁴⁰.
_WALKERS, _STEPS, _STRAYS = 300, 30, 40


class Move(Protocol):
    def propose(self, points: Points, rng: np.random.Generator) -> tuple[Points, Floats]: ...

    def fitted(self, points: Points) -> Self:
        """For the pilot: one that suits a target with these particles."""
        ...

    def tuned(self, accepted: float) -> Self:
        """For the pilot: one with a bolder or a more timid step, given the share accepted."""
        ...


def _retuned(step: float, accepted: float, least: float) -> float:
    return min(max(step * math.exp(2 * (accepted - _AIMED_ACCEPTANCE)), least), 2.0)


def _prior_ratio(old: Floats, new: Floats) -> Floats:
    """A point whose density is 0 or ∞ in floats is never entered or left, which is reversible."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(old) & np.isfinite(new), new - old, -np.inf)


@dataclass(frozen=True)
class Walk:
    """A Crank-Nicolson step on the continuous entries, about a Gaussian that the pilot fitted.

    In that Gaussian's standard coordinates, z′ = √(1 − s²)·z + s·noise is reversible for it, so
    q(z | z′)/q(z′ | z) = exp((|z′|² − |z|²)/2). That holds for any Gaussian: a bad fit only mixes
    slowly. The step s is drawn apart from z. A step out of the prior's support is refused.
    """

    prior: Distribution
    step: float = 1.0
    centre: Floats | float = 0.0
    spread: Floats | float = 0.0
    root: Floats | None = None
    inverse_root: Floats | None = None

    def propose(self, points: Points, rng: np.random.Generator) -> tuple[Points, Floats]:
        entries, proposed = self.prior.continuous, points.copy()
        steps = np.minimum(self.step * 2 ** rng.uniform(-1, 1, (len(points), 1)), 1.0)
        with np.errstate(all="ignore"):
            old = _times((points[:, entries] - self.centre) / self.spread, self.inverse_root)
            new = np.sqrt(1 - steps**2) * old + steps * rng.standard_normal(old.shape)
            proposed[:, entries] = self.centre + self.spread * _times(new, self.root)
            overflowed = ~np.isfinite(proposed).all(axis=1)
            proposed[overflowed] = points[overflowed]
            densities = np.split(self.prior.log_density(np.concatenate([points, proposed])), 2)
            return proposed, _prior_ratio(*densities) + ((new**2).sum(1) - (old**2).sum(1)) / 2

    def fitted(self, points: Points) -> Self:
        values = points[:, self.prior.continuous]
        count, size = values.shape
        with np.errstate(all="ignore"):
            # Under a heavy tail, a few particles would set the whole scale.
            values = np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0))
            # Particles that have collapsed say nothing of the target's width.
            centre, spread = values.mean(axis=0), np.fmax(values.std(axis=0), self.spread / 2)
            standard = np.nan_to_num((values - centre) / spread, posinf=0, neginf=0)
        if size > _MOST_CORRELATED:
            return replace(self, centre=centre, spread=spread)
        trust = count / (count + 4 * size)
        root = np.linalg.cholesky(
            trust * standard.T @ standard / count + (1 - trust) * np.eye(size)
        )
        return type(self)(self.prior, self.step, centre, spread, root, np.linalg.inv(root))

    def tuned(self, accepted: float) -> Self:
        return replace(self, step=_retuned(self.step, accepted, 1e-4))


def _times(rows: Floats, matrix: Floats | None) -> Floats:
    return rows if matrix is None else rows @ matrix.T


@dataclass(frozen=True)
class Redraw:
    """Some independent parts are drawn again from the prior, whose density then cancels.

    `parts` numbers each entry's part, or is −1 where it is left alone. Which parts are drawn does
    not depend on the point: one at random, and each other with chance `rate`.
    """

    prior: Distribution
    parts: NDArray[np.intp]
    rate: float = 1.0

    @classmethod
    def of(cls, prior: Distribution, entries: NDArray[np.bool_]) -> Self:
        """For the `entries`, which hold whole factors."""
        parts = np.arange(prior.size)
        if isinstance(prior, Product):
            for path, columns in prior.columns.items():
                if prior.factors[path].support is None:
                    parts[columns] = columns.start
        parts[entries] = np.unique(parts[entries], return_inverse=True)[1]
        return cls(prior, np.where(entries, parts, -1))

    def propose(self, points: Points, rng: np.random.Generator) -> tuple[Points, Floats]:
        count, parts = len(points), self.parts.max() + 1
        chosen = rng.random((count, parts)) < self.rate
        chosen[np.arange(count), rng.integers(parts, size=count)] = True
        redrawn = chosen[:, self.parts] & (self.parts >= 0)
        return np.where(redrawn, self.prior.draw(rng, count), points), np.zeros(count)

    def fitted(self, points: Points) -> Self:
        return self

    def tuned(self, accepted: float) -> Self:
        return replace(self, rate=_retuned(self.rate, accepted, 0.1 / len(self.parts)))


@dataclass(frozen=True)
class OwnMove:
    """The user's `proposal(h, rng)`. Unless it is `symmetric`, it returns its log ratio too."""

    prior: Distribution
    proposal: Callable[[Any, np.random.Generator], Any]
    symmetric: bool
    log_prior: Callable[[Any], float] | None

    def propose(self, points: Points, rng: np.random.Generator) -> tuple[Points, Floats]:
        def each(own: np.random.Generator) -> list[tuple[Points, float]]:
            return [self._one(point, own) for point in points]

        moved, ratios = zip(*from_generator(each, rng), strict=True)
        proposed = np.stack(moved)
        with np.errstate(invalid="ignore"):
            return proposed, _prior_ratio(*map(self._log_density, (points, proposed))) + ratios

    def _one(self, point: Points, rng: np.random.Generator) -> tuple[Points, float]:
        # Resampled particles share one object, and a proposal may change it or reuse its own.
        moved, ratio = self.proposal(copy.deepcopy(self.prior.hypothesis(point)), rng), 0.0
        if not self.symmetric:
            if not (isinstance(moved, tuple) and len(moved) == 2):
                raise InputError(
                    "The proposal returned no pair. Return the new hypothesis and "
                    "ln q(old | new) − ln q(new | old), or give symmetric=True if that is always 0."
                )
            moved, ratio = moved[0], _logarithm(moved[1], "The proposal's log ratio")
        return self.prior.point(copy.deepcopy(moved)), ratio

    def _log_density(self, points: Points) -> Floats:
        if (log_prior := self.log_prior) is None:
            return self.prior.log_density(points)
        found = (log_prior(self.prior.hypothesis(point)) for point in points)
        return np.array([_logarithm(each, "What log_prior returned") for each in found])

    def fitted(self, points: Points) -> Self:
        return self

    def tuned(self, accepted: float) -> Self:
        return self


def _logarithm(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and float(value) < math.inf):
        raise InputError(f"{name} is {value!r}. Return one number, or -inf for a chance of 0.")
    return float(value)


def own_move(prior: Distribution, proposal: Any, symmetric: bool, log_prior: Any) -> OwnMove | None:
    """None if the user gave no proposal."""
    if proposal is None and log_prior is None and not symmetric:
        return None
    if not callable(proposal):
        raise InputError(
            f"The proposal is {proposal!r}. Give a function of a hypothesis and a NumPy generator, "
            "or leave out symmetric and log_prior, which describe one."
        )
    if prior.has_density and log_prior is not None:
        raise InputError("The prior has a density of its own. Leave out log_prior.")
    if not prior.has_density and not callable(log_prior):
        raise InputError(
            "A proposal needs the prior's density, and this prior has none. Give log_prior, a "
            "function of a hypothesis that is right up to a constant, and -inf off the support."
        )
    move = OwnMove(prior, proposal, bool(symmetric), log_prior)
    require_memoryless(lambda rng: move.propose(prior.draw(rng, _PROPOSED), rng), "the proposal")
    return move


def _require_support(prior: Distribution) -> None:
    """A walk by the user's own density must stay among the prior's draws. It certifies nothing."""
    rng = np.random.default_rng(0)
    walk = Walk(prior).fitted(prior.draw(rng, _WALKERS))
    points, drawn = prior.draw(rng, _WALKERS), prior.draw(rng, _WALKERS)
    for _ in range(_STEPS):
        proposed, log_ratios = walk.propose(points, rng)
        accepted = log_ratios + rng.standard_exponential(_WALKERS) > 0
        points[accepted] = proposed[accepted]
    beyond = np.stack([points < drawn.min(axis=0), points > drawn.max(axis=0)])
    if beyond.sum(axis=1).max() >= _STRAYS:
        raise InputError(
            "The prior's logpdf has mass where its rvs never draws. Let it be the density of those "
            "draws, and -inf off their support."
        )


def repertoire(prior: Distribution, own: OwnMove | None) -> tuple[list[Move], tuple[int, ...]]:
    """The moves for a prior, and the order in which they take turns."""
    anywhere = Redraw.of(prior, np.ones(prior.size, np.bool_))
    if own is not None:
        return [own, anywhere], (0, 0, 0, 1)
    if not (prior.has_density and prior.continuous.any()):
        return [anywhere], (0,)
    if isinstance(prior, Product) and any(each.family is None for each in prior.factors.values()):
        _require_support(prior)
    if prior.continuous.all():  # a redraw crosses between modes, and reaches into heavy tails
        return [Walk(prior), anywhere], (0, 0, 0, 0, 0, 1)
    return [Walk(prior), Redraw.of(prior, ~prior.continuous)], (0, 1)
