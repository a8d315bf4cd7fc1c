"""Samples of a finite set of candidates, and the posteriors that do a bound the most harm.

By the change of measure, the posterior that gains the most from a sample for its KL is the prior
tilted towards the candidates that look better than they are. The adversary knows the true risks
and tries a ladder of such tilts, up to all the mass on one candidate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from scipy.special import rel_entr, softmax

from riskcert.audit.problems import Counts, Floats
from riskcert.certificate.proofs.methods import Side
from riskcert.evidence.histogram import Histogram
from riskcert.evidence.tally import Tally
from riskcert.rules.methods import gaffke
from riskcert.rules.methods.bound import Method, Setting, Statistics
from riskcert.rules.methods.table import bound_named
from riskcert.rules.selection.priors import Prior

_TILTS = np.array([2, 3, 4.5, 6.5, 9, 13, 20, 40, 1e4])
_PAIR_WEIGHTS = np.linspace(0, 1, 51)


def tilted(prior: Floats, luck: Floats) -> Floats:
    """Samples × tilts × candidates, from each candidate's `luck`, √n × (true − empirical risk)."""
    return np.asarray(softmax(np.log(prior) + _TILTS[:, None] * luck[:, None], axis=-1))


def divergence(posteriors: Floats, prior: Floats) -> Floats:
    return np.asarray(np.maximum(rel_entr(posteriors, prior).sum(axis=-1), 0.0))


@dataclass(frozen=True)
class Samples:
    """`masses` is samples × candidates × knots, as in a tally. Each sample has its own size.

    Fractional losses come with a `histogram` of all the samples' candidates side by side.
    """

    sizes: Counts
    masses: Counts
    risks: Floats
    prior: Prior
    histogram: Histogram | None = None

    @classmethod
    def of_errors(cls, errors: Counts, n: int | Counts, risks: Floats, prior: Prior) -> Self:
        sizes = np.broadcast_to(n, len(errors))
        return cls(sizes, np.stack([sizes[:, None] - errors, errors], axis=-1), risks, prior)

    def side(self, side: Side) -> Self:
        """A lower bound is an upper bound on one minus the loss."""
        if side == "upper":
            return self
        return type(self)(self.sizes, self.masses[..., ::-1], 1 - self.risks, self.prior)

    def size_for_each(self, columns: int) -> int:
        """The size, or if they differ an array of them, which the bounds broadcast."""
        if (self.sizes == self.sizes[0]).all():
            return int(self.sizes[0])
        return cast("int", np.repeat(self.sizes, columns))

    def tally(self) -> Tally:
        """All the samples' candidates side by side."""
        return Tally(
            self.size_for_each(len(self.risks)), self.masses.reshape(-1, self.masses.shape[-1])
        )

    def attack(self, bets: Floats) -> tuple[Statistics, Floats]:
        """The statistics of the adversary's posteriors, and their true risks."""
        shape, prior = self.masses.shape[:2], self.prior.masses
        each = Statistics.of_candidates(self.tally(), np.tile(prior, shape[0]), bets)
        risk = each.risk.reshape(shape)
        if shape[1] > 2:
            posteriors = tilted(prior, np.sqrt(self.sizes)[:, None] * (self.risks - risk))
        else:
            every = np.column_stack([_PAIR_WEIGHTS, 1 - _PAIR_WEIGHTS]) if shape[1] > 1 else [[1.0]]
            posteriors = np.broadcast_to(every, (shape[0], *np.shape(every)))
        log_losses = posteriors @ each.log_losses.T.reshape(*shape, len(bets))
        statistics = Statistics(
            self.size_for_each(posteriors.shape[1]),
            np.minimum(posteriors @ risk[..., None], 1.0).ravel(),
            log_losses.reshape(posteriors[..., 0].size, len(bets)).T,
            divergence(posteriors, prior).ravel(),
        )
        return statistics, posteriors @ self.risks


@dataclass(frozen=True)
class Contender:
    """`uppers(samples, delta, side)` gives samples × posteriors of bounds, and of true risks."""

    uppers: Callable[[Samples, float, Side], tuple[Floats, Floats]]
    two_sided: bool = False

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("upper", "lower") if self.two_sided else ("upper",)

    def side_margins(self, samples: Samples, delta: float, side: Side) -> Floats:
        uppers, truths = self.uppers(samples.side(side), delta, side)
        return np.asarray((uppers - truths).min(axis=1))

    def margins(self, samples: Samples, delta: float) -> Floats:
        """Each sample's least margin, over the adversary's posteriors and the sides."""
        each = [self.side_margins(samples, delta, side) for side in self.sides]
        return np.asarray(np.min(each, axis=0))

    @classmethod
    def of_method(cls, choose: Callable[[Samples, float], Method], *, two_sided: bool) -> Self:
        def uppers(samples: Samples, delta: float, side: Side) -> tuple[Floats, Floats]:
            method, count = choose(samples, delta), len(samples.sizes)
            if method.bound.per_candidate:
                # A mixture gets the mean of its candidates' bounds, so one candidate is the worst.
                prior = np.tile(samples.prior.masses, count)
                losses: Tally | gaffke.Table = samples.tally()
                if method.bound.whole_counts:
                    losses = gaffke.coarse(samples.histogram or samples.tally())
                statistics = Statistics.of_candidates(losses, prior, method.bets)
                truths = samples.risks
            else:
                statistics, truths = samples.attack(method.bets)
            return method.uppers(side, statistics).reshape(count, -1), truths

        return cls(uppers, two_sided)

    @classmethod
    def named(cls, name: str, *, two_sided: bool) -> Self:
        """A bound of `certify`, with the grid and the shares of δ that it would get there."""

        def choose(samples: Samples, delta: float) -> Method:
            n, kl = int(samples.sizes[0]), samples.prior.typical_kl()
            return bound_named(name).plan(
                Setting(n=n, delta=delta, typical_kl=kl, two_sided=two_sided)
            )

        return cls.of_method(choose, two_sided=two_sided)

    @classmethod
    def of_function(cls, function: Callable[..., Any], *, two_sided: bool = False) -> Self:
        """`function(risk=, kl=, n=, delta=)` gives upper bounds, or lower and upper ones."""

        def uppers(samples: Samples, delta: float, side: Side) -> tuple[Floats, Floats]:
            of, truths = samples.attack(np.empty(0))
            risk = of.risk if side == "upper" else 1 - of.risk
            found = np.asarray(function(risk=risk, kl=of.kl, n=of.n, delta=delta), dtype=np.float64)
            if two_sided:
                found = found[1] if side == "upper" else 1 - found[0]
            return found.reshape(truths.shape), truths

        return cls(uppers, two_sided)
