"""Priors and posteriors Normal(W, I) of a linear classifier, with a row of W for each class.

A posterior minimises price × expected errors + KL. That is Catoni's bound at C = price, and it is
the kl bound once the price stops changing. The size of W plays the part of 1/σ.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcert.bounds.linear_models import gibbs_risk_up, scaled_leads
from riskcert.bounds.moments import log_xi
from riskcert.bounds.rounding import Array
from riskcert.bounds.tuning import catoni_parameter
from riskcert.sklearn.checks import Positions
from riskcert.sklearn.probit import descend, smooth_errors

# (stretch of the learnt weights, the prior's weight, the KL that its C is tuned to). A stretched
# prior is nearly one fixed classifier, so the last is close to the hold-out bound.
_PRIOR_GRID = ((1.0, 0.125, 15.0), (4.0, 0.125, 5.0), (256.0, 0.75, 0.3))
_KL_ROUNDS = 3


@dataclass(frozen=True)
class LabelledRows:
    """Rows of length 1, and each one's class: a row of W, or −1 if W has none for it."""

    directions: Any
    labels: Positions

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Any) -> "LabelledRows":
        return LabelledRows(self.directions[chosen], self.labels[chosen])

    def winners(self, weights: Array) -> Positions:
        places: Positions = (self.directions @ weights.T).argmax(axis=1)
        return places

    def mistakes(self, weights: Array) -> Any:
        return self.winners(weights) != self.labels


@dataclass(frozen=True)
class LinearPrior:
    """With `c`, the bound is Catoni's at that C; without, it is the kl bound."""

    mean: Array
    weight: float
    c: float | None = None


def priors_around(centre: Array, error: float, n: int, delta: float) -> list[LinearPrior]:
    """The grid of priors for a bound on n rows, given a guess at the centre's error rate."""
    return [
        LinearPrior(stretch * centre, weight, catoni_parameter(error, kl, max(n, 1), delta))
        for stretch, weight, kl in _PRIOR_GRID
    ]


def learn_posterior(rows: LabelledRows, prior: LinearPrior, delta: float) -> Array:
    learnable = rows if (rows.labels >= 0).all() else rows[np.flatnonzero(rows.labels >= 0)]
    if not len(learnable):
        return prior.mean
    if prior.c is not None:
        return minimise_errors(learnable, prior.mean, prior.c, prior.mean)
    n = len(rows)
    mean = minimise_errors(learnable, prior.mean, 1.0, prior.mean, convex=True)
    for _ in range(_KL_ROUNDS):
        risk = gibbs_risk_up(rows.directions, rows.labels, mean)
        complexity = np.sum((mean - prior.mean) ** 2) / 2 + log_xi(n)
        mean = minimise_errors(
            learnable, prior.mean, catoni_parameter(risk, complexity, n, delta), mean
        )
    return mean


def minimise_errors(
    rows: LabelledRows, centre: Array, price: float, start: Array, *, convex: bool = False
) -> Array:
    truth = np.arange(len(rows)) * len(centre) + rows.labels

    def value_and_slope(flat_shift: Array) -> tuple[float, Array]:
        shift = flat_shift.reshape(centre.shape)
        leads = scaled_leads(rows.directions @ (centre + shift).T, rows.labels)
        errors, by_lead = smooth_errors(leads, convex=convex)
        by_lead.put(truth, -np.einsum("ij->i", by_lead))
        slope = shift - price * np.sqrt(0.5) * (by_lead.T @ rows.directions)
        return price * errors + float(flat_shift @ flat_shift) / 2, slope.ravel()

    return centre + descend(value_and_slope, (start - centre).ravel()).reshape(centre.shape)
