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

# From heavy to light regularisation; each fit starts from the one before.
_PRIOR_PRICES = (1.0, 5.0, 30.0, 300.0)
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


@dataclass(frozen=True)
class LinearPrior:
    """With `c`, the bound is Catoni's at that C; without, it is the kl bound."""

    mean: Array
    weight: float
    c: float | None = None


def learn_priors(rows: LabelledRows, class_count: int, n: int, delta: float) -> list[LinearPrior]:
    """The grid of priors for a bound on n other rows. `rows` come in a shuffled order."""
    origin = np.zeros((class_count, rows.directions.shape[1]))
    held = len(rows) // 4
    tried = _price_path(rows[held:], origin)
    check = rows[:held]
    errors = [np.sum((check.directions @ each.T).argmax(axis=1) != check.labels) for each in tried]
    best = int(np.argmin(errors))
    mean = _minimise(rows, origin, _PRIOR_PRICES[best], tried[best])
    guess = (errors[best] + 0.5) / (held + 1)
    return [
        LinearPrior(stretch * mean, weight, catoni_parameter(guess, kl, max(n, 1), delta))
        for stretch, weight, kl in _PRIOR_GRID
    ]


def learn_posterior(rows: LabelledRows, prior: LinearPrior, delta: float) -> Array:
    learnable = rows if (rows.labels >= 0).all() else rows[np.flatnonzero(rows.labels >= 0)]
    if not len(learnable):
        return prior.mean
    if prior.c is not None:
        return _minimise(learnable, prior.mean, prior.c, prior.mean)
    n = len(rows)
    mean = _minimise(learnable, prior.mean, _PRIOR_PRICES[0], prior.mean, convex=True)
    for _ in range(_KL_ROUNDS):
        risk = gibbs_risk_up(rows.directions, rows.labels, mean)
        complexity = np.sum((mean - prior.mean) ** 2) / 2 + log_xi(n)
        mean = _minimise(learnable, prior.mean, catoni_parameter(risk, complexity, n, delta), mean)
    return mean


def _price_path(rows: LabelledRows, origin: Array) -> list[Array]:
    path = [_minimise(rows, origin, _PRIOR_PRICES[0], origin, convex=True)]
    for price in _PRIOR_PRICES:
        path.append(_minimise(rows, origin, price, path[-1]))
    return path[1:]


def _minimise(
    rows: LabelledRows, centre: Array, price: float, start: Array, *, convex: bool = False
) -> Array:
    truth = np.arange(len(rows)), rows.labels

    def value_and_slope(flat_shift: Array) -> tuple[float, Array]:
        shift = flat_shift.reshape(centre.shape)
        leads = scaled_leads(rows.directions @ (centre + shift).T, rows.labels)
        errors, by_lead = smooth_errors(leads, convex=convex)
        by_lead[truth] = -by_lead.sum(axis=1)
        slope = shift - price * np.sqrt(0.5) * (by_lead.T @ rows.directions)
        return price * errors + float(flat_shift @ flat_shift) / 2, slope.ravel()

    return centre + descend(value_and_slope, (start - centre).ravel()).reshape(centre.shape)
