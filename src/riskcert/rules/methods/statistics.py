"""The statistics of candidates and posteriors, and the bound that a method draws from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from riskcert import bounds
from riskcert.bounds.averages import histogram_means_up, posterior_mean_up
from riskcert.bounds.bets import log_loss_up
from riskcert.bounds.moments import log_xi
from riskcert.bounds.rounding import up
from riskcert.bounds.tiers import tiered_betting
from riskcert.evidence.tally import Tally
from riskcert.rules.methods.bound import Method, Side, falling_weights

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Statistics:
    """Rounded up, for some predictors: mean loss, log loss of each bet (a row each), and KL."""

    n: int
    risk: Floats
    log_losses: Floats
    kl: Floats

    @classmethod
    def of_candidates(cls, tally: Tally, prior: Floats, bets: Floats) -> Self:
        knot_values = np.vstack([tally.knots, log_loss_up(tally.knots, bets[:, None])])
        means = histogram_means_up(knot_values, tally.masses, tally.column_mass)
        with np.errstate(divide="ignore"):
            surprise = np.where(prior < 1, up(-np.log(prior), 4), 0.0)
        return cls(tally.n, np.minimum(means[0], 1.0), means[1:], surprise)

    def mixed(self, weights: Floats, kl: float) -> Self:
        """The statistics of one posterior over these candidates."""
        risk = np.minimum(posterior_mean_up(self.risk[None], weights), 1.0)
        log_losses = posterior_mean_up(self.log_losses, weights)[:, None]
        return type(self)(self.n, risk, log_losses, np.array([kl]))

    def without_kl(self) -> Self:
        return replace(self, kl=np.zeros_like(self.kl))


def occam_bounds(method: Method, side: Side, tally: Tally, prior: Floats) -> Floats:
    """A bound for each candidate on its own share of δ."""
    (delta,) = method.deltas(side)
    if method.bound == "exact":
        return np.asarray(
            bounds.occam(errors=tally.masses[:, 1], n=tally.n, delta=delta, prior=prior)
        )
    each = Statistics.of_candidates(tally, prior, method.bets)
    if method.bound == "chernoff":
        return np.asarray(bounds.occam_kl(risk=each.risk, n=tally.n, delta=delta, prior=prior))
    used = [range(tier.first, len(method.bets), 2) for tier in method.tiers]
    return tiered_betting(
        log_losses=each.log_losses.T,
        kl=each.kl,
        n=tally.n,
        delta=delta,
        bets=method.bets,
        tiers=[
            (tier.ceiling, positions, falling_weights(len(positions)))
            for tier, positions in zip(method.tiers, used, strict=True)
        ],
    )


def pac_bayes_bounds(method: Method, side: Side, of: Statistics) -> Floats:
    """A bound for each predictor. Each minimum is over paid-for points or within one event."""
    deltas = method.deltas(side)
    points = np.array(method.parameters)
    risk, kl, n, delta = of.risk, of.kl, of.n, float(deltas[0])
    match method.bound:
        case "betting":
            upper = bounds.betting(
                log_losses=of.log_losses.T,
                kl=kl,
                n=n,
                delta=delta,
                bets=points,
                weights=np.array(method.weights),
            )
        case "hoeffding":
            each = bounds.hoeffding(
                risk=risk, kl=kl, n=n, delta=deltas[:, None], lam=points[:, None]
            )
            upper = np.min(each, axis=0)
        case "catoni":
            each = bounds.catoni(risk=risk, kl=kl, n=n, delta=deltas[:, None], c=points[:, None])
            upper = np.min(each, axis=0)
        case "mcallester":
            upper = bounds.mcallester(risk=risk, kl=kl, n=n, delta=delta)
        case "thiemann" if method.parameters:
            upper = bounds.thiemann(risk=risk, kl=kl, n=n, delta=delta, lam=points[0])
        case "quadratic" | "thiemann":  # Thiemann's bound at its best λ is the quadratic one
            upper = bounds.quadratic(risk=risk, kl=kl, n=n, delta=delta)
        case _:
            upper = bounds.pac_bayes_kl(risk=risk, kl=kl, n=n, delta=delta)
    if method.bound == "coin-betting":
        upper = np.minimum(upper, coin_bet_bounds(method, side, of).min(axis=0))
    return np.asarray(upper)


def coin_bet_bounds(method: Method, side: Side, of: Statistics) -> Floats:
    """Once ln ξ(n) is paid, every bet lies on one event: a row of bounds for each."""
    return np.asarray(
        bounds.fixed_bet(
            log_loss=of.log_losses,
            kl=up(of.kl + log_xi(of.n)),
            n=of.n,
            delta=float(method.deltas(side)[0]),
            u=method.bets[:, None],
        )
    )
