"""The smooth error that votes and linear classifiers are trained on, and its optimiser."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

from riskcert.bounds.rounding import Array

_MOST_STEPS = 100
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
# Beyond this lead, a rival's chance and its slope are both below 1e-14.
_SETTLED = 8.0


def smooth_errors(leads: Array, *, convex: bool) -> tuple[float, Array]:
    """The sum over rows of 1 − Π Φ(lead), and its slope in each lead.

    The convex form, −Σ ln Φ(lead), keeps a slope on rows that are far wrong, so it gives a start.
    """
    open_cells = np.flatnonzero(leads < _SETTLED)
    rows, open_leads = open_cells // leads.shape[1], np.maximum(leads.ravel()[open_cells], -1e6)
    log_ahead = log_ndtr(open_leads)
    log_slopes = -(open_leads**2) / 2 - _LOG_ROOT_TWO_PI - log_ahead
    log_right = np.bincount(rows, log_ahead, minlength=len(leads))
    slopes = np.zeros(leads.size)
    slopes[open_cells] = -np.exp(log_slopes if convex else log_slopes + log_right[rows])
    errors = -log_right if convex else -np.expm1(log_right)
    return float(errors.sum()), slopes.reshape(leads.shape)


def descend(
    objective: Callable[[Array], tuple[float, Array]],
    start: Array,
    limits: Sequence[tuple[float, float]] | None = None,
    *,
    roughly: bool = False,
) -> Array:
    """A point that is no worse than `start`. Any is valid, so convergence is not required."""
    options = {
        "maxiter": _MOST_STEPS,
        **({"ftol": 3e-5, "maxcor": 4} if roughly else {"ftol": 1e-6}),
    }
    found: Array = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=limits, options=options
    ).x
    return found if np.isfinite(found).all() else start
