"""Tempered sequential Monte Carlo, whose estimate Ẑ certifies a draw however badly it mixes.

**The target.** For λ > 0 let u = 1 − e^(−λ), and for losses ℓᵢ in [0, 1] let the energy be

    E_λ(h) = Σᵢ [uℓᵢ + u²ℓᵢ²/2 + u³ℓᵢ³/3 + (λ − u − u²/2 − u³/3)·ℓᵢ⁴],      G = exp(−E_λ).

That is the series of −ln(1 − uℓᵢ) with ℓᵢ⁴ for each higher power, so G ≤ Πᵢ (1 − uℓᵢ), with
equality for 0-1 losses. The examples are independent, so G(h) has mean at most (1 − uR(h))ⁿ over
samples. Four sums give a particle's energy at every λ.

**The run.** Draw N particles from the prior P. At each stage of a plan that is already fixed, weigh
them by the ratio of the new G to the last, and multiply Ẑ by the mean weight. Before the next
stage, resample and move them. Let Wⱼ be the last weights, normalised. Then for every φ ≥ 0,

    E[Ẑ·Σⱼ Wⱼ φ(hⱼ) | sample, plan] = E_P[G·φ]                           (Del Moral 2004)

by induction on the stages. Weighing changes G on both sides. Resampling leaves the left side
alone, as particle j gets N·Wⱼ copies on average. A move with kernel K turns φ into Kφ, and
E_P[G·Kφ] is E_P[G·φ] as K leaves P·G invariant. Nothing here asks that K mixes. Each step does ask
that its λ and its K do not depend on the run's particles, so `run` takes a frozen plan.

**The bound.** Take φ = (1 − uR)^(−n) and a draw h by weight. For one fixed λ, M = Ẑ·φ(h) has mean
at most 1, and by Markov M ≤ 1/δ with probability 1 − δ over the sample and the run, that is

    R(h) ≤ (1 − (Ẑδ)^(1/n))/u.

φ is convex in R, so by Jensen the same holds for the mean risk Σⱼ Wⱼ R(hⱼ), with M = Ẑ·Σⱼ Wⱼ φ(hⱼ).
That is another event: a certificate claims one of the two.

**The pilot** is another run, with a generator of its own, that adapts freely and is thrown away. It
leaves the plan. The identity holds for each plan, so the plan may depend on the sample. Only its
last λ costs anything, since the right side depends on it. That λ is the user's, or one of J fixed
by n and δ. Whichever the pilot picks, the right side is at most the sum of E_P[G·φ] over all J,
whose mean over samples is at most J. So the bound takes δ/J.

**Rounding.** The energies are raised and ln Ẑ is lowered, by more than floats can err. Draws and
acceptances in floats are taken for exact ones, as in any Monte Carlo bound.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from riskcert.bounds.rounding import EPS, LIBM, down, up
from riskcert.errors import InputError
from riskcert.posteriors.distributions import Distribution, Points
from riskcert.posteriors.factors import Floats
from riskcert.posteriors.losses import LossFunction
from riskcert.posteriors.moves import Move

_POWERS = 4
# The pilot spaces its stages so that this share of the particles stays effective.
_EFFECTIVE_SHARE = 0.75
_LEAST_GROWTH = 1.02
_RESCORED = 16


@dataclass(frozen=True)
class Cooling:
    """One stage: the `moves` are made at the λ before, and then the weights go to `lam`."""

    moves: tuple[Move, ...]
    lam: float


@dataclass(frozen=True)
class GibbsModel:
    """The prior and the losses, which give the Gibbs posterior at every λ."""

    prior: Distribution
    losses: LossFunction

    def sums(self, points: Points) -> Floats:
        """Σℓ, Σℓ², Σℓ³ and Σℓ⁴ for each point, with the losses rescaled to [0, 1]."""
        found = map(self._sums, self.losses.batches(self.prior, points))
        return np.concatenate([np.empty((0, _POWERS)), *found])

    def _sums(self, batch: NDArray[Any]) -> Floats:
        low, high = self.losses.scale.low, self.losses.scale.high
        is_unit = (low, high) == (0, 1)
        if is_unit and batch.dtype.kind != "f":
            errors = np.bitwise_count(np.packbits(batch, axis=1)).sum(axis=1, dtype=np.float64)
            return np.repeat(errors[:, None], _POWERS, axis=1)
        unit = np.ascontiguousarray(batch, dtype=np.float64)
        unit = unit if is_unit else (unit - low) / (high - low)
        squares = unit * unit
        higher = (np.vecdot(*pair) for pair in ((unit, unit), (unit, squares), (squares, squares)))
        return np.column_stack([unit.sum(axis=1), *higher])

    def energies(self, sums: Floats, lam: float) -> Floats:
        """E_λ, rounded up."""
        powers = np.arange(1, _POWERS)
        first = (-math.expm1(-lam)) ** powers / powers
        # The last factor errs by some ulps of λ, and λ·Σℓ⁴ is at most 1 + λ times the energy.
        ulps = self.losses.n + 16 * LIBM * (1 + lam)
        return np.asarray(up(sums @ np.append(first, max(lam - first.sum(), 0.0)), ulps))

    def require_repeatable(self, points: Points) -> None:
        """Otherwise the sampler would select lucky noise, which no hypothesis keeps."""
        first, second = (self.sums(points[:_RESCORED]) for _ in range(2))
        if not np.allclose(first, second, rtol=1e-6, atol=1e-9):
            raise InputError(
                "The loss function gave one hypothesis different losses in two calls. Score the "
                "same examples in each call, and make any noise a part of the hypothesis."
            )

    def require_scored(self, points: Points, sums: Floats) -> None:
        """The `sums` that made Ẑ must be those of each point on its own, as the user gets it."""
        self.require_repeatable(points)
        alone = np.concatenate([self.sums(point[None]) for point in points])
        self.losses.require_same(alone[:, 0], sums[:, 0], len(points) * self.losses.n)


class Swarm:
    """Particles, their `weights` at `lam`, and `log_z`, which is ln Ẑ rounded down."""

    def __init__(self, target: GibbsModel, count: int, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        self.points = target.prior.draw(rng, count)
        self.sums = target.sums(self.points)
        self.lam, self.log_z, self.weights = 0.0, 0.0, np.full(count, 1 / count)

    def log_weights(self, lam: float) -> Floats:
        return self._target.energies(self.sums, self.lam) - self._target.energies(self.sums, lam)

    def weigh(self, lam: float) -> None:
        """From equal weights. The sum of N terms and each difference of energies are rounded."""
        logs = self.log_weights(lam)
        weights = np.exp(logs - (top := float(logs.max())))
        error = EPS * (len(logs) + 4 * LIBM * (1 + float(np.abs(logs).max())))
        self.log_z = down(self.log_z + down(top + math.log(weights.mean()) - error))
        self.lam, self.weights = lam, weights / weights.sum()

    def resample(self) -> None:
        """Systematically: each of N evenly spaced marks is uniform on its own part of [0, 1)."""
        count, ends = len(self.weights), np.cumsum(self.weights)
        marks = (self._rng.random() + np.arange(count)) / count * ends[-1]
        kept = np.searchsorted(ends[:-1], marks, side="right")
        self.points, self.sums = self.points[kept], self.sums[kept]
        self.weights = np.full(count, 1 / count)

    def move(self, move: Move) -> float:
        """One Metropolis-Hastings step for each particle. Returns the share that was accepted."""
        proposed, log_ratios = move.propose(self.points, self._rng)
        energies = self._target.energies(self.sums, self.lam)
        allowed = energies + log_ratios + self._rng.standard_exponential(len(energies))
        # No energy is negative, so these alone can be accepted, and all are in the prior's support.
        tried = np.flatnonzero(allowed > 0)
        sums = self._target.sums(proposed[tried])
        passed = self._target.energies(sums, self.lam) < allowed[tried]
        accepted = tried[passed]
        self.points[accepted], self.sums[accepted] = proposed[accepted], sums[passed]
        return len(accepted) / len(energies)


def run(
    target: GibbsModel,
    plan: Sequence[Cooling],
    count: int,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Swarm:
    """The run that certifies."""
    swarm = Swarm(target, count, rng)
    for stage in plan:
        swarm.resample()
        for move in stage.moves:
            swarm.move(move)
        swarm.weigh(stage.lam)
        advance(1)
    target.require_scored(swarm.points, swarm.sums)
    return swarm


class Pilot:
    """Plans a run. `digest` hashes the losses that it meets, which stand in for the unseen rows."""

    def __init__(
        self,
        target: GibbsModel,
        repertoire: tuple[Sequence[Move], Sequence[int]],
        count: int,
        moves: int,
        rng: np.random.Generator,
    ) -> None:
        self._swarm, self._n = Swarm(target, count, rng), target.losses.n
        target.require_repeatable(self._swarm.points)
        target.losses.probe(target.prior, rng.spawn(1)[0])
        self._kinds, self._turns, self._moves = list(repertoire[0]), cycle(repertoire[1]), moves
        self._stages: list[Cooling] = []
        self.digest = hashlib.sha256()

    def plan(
        self,
        lams: Sequence[float],
        upper: Callable[[float, float], float],
        advance: Callable[[float], None],
    ) -> tuple[Cooling, ...]:
        """The stages up to that of the rising `lams` with the least `upper(ln Ẑ, λ)`."""
        swarm, best, plan = self._swarm, math.inf, tuple[Cooling, ...]()
        for lam in lams:
            # Ẑ only falls, and no λ makes more of it than the last.
            if upper(swarm.log_z, lams[-1]) >= best:
                break
            while swarm.lam < lam:
                moves = self._mix() if self._stages else ()
                # Coarsely, so that the last digits of a loss do not change the run.
                self.digest.update(np.rint(256 * swarm.sums[:, 0]).astype("<i8").tobytes())
                swarm.weigh(self._next_lam(lam))
                self._stages.append(Cooling(moves, swarm.lam))
            if (found := upper(swarm.log_z, lam)) < best:
                best, plan = found, tuple(self._stages)
            advance(1)
        return plan

    def _mix(self) -> tuple[Move, ...]:
        self._swarm.resample()
        self._kinds = kinds = [kind.fitted(self._swarm.points) for kind in self._kinds]
        turns = list(islice(self._turns, self._moves))
        for turn in turns:
            kinds[turn] = kinds[turn].tuned(self._swarm.move(kinds[turn]))
        return tuple(kinds[turn] for turn in turns)

    def _next_lam(self, goal: float) -> float:
        def surplus(lam: float) -> float:
            logs = self._swarm.log_weights(lam)
            weights = np.exp(logs - logs.max())
            return float(weights.mean() ** 2 / (weights**2).mean()) - _EFFECTIVE_SHARE

        least = self._swarm.lam * _LEAST_GROWTH + 0.1 / self._n
        if least >= goal or surplus(goal) >= 0:
            return goal
        return least if surplus(least) <= 0 else float(brentq(surplus, least, goal, rtol=1e-3))
