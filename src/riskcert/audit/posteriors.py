"""The calls for any prior and posterior, and the misuses of them that are most tempting."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import softmax

from riskcert.audit.problems import (
    SLOW,
    Counts,
    Enumerated,
    Floats,
    Performance,
    Problem,
    Simulated,
    Subject,
    at_worst_risk,
    best_of,
    least_margin,
)
from riskcert.certificate.document import Certificate
from riskcert.posteriors.certifying import certify_draw, certify_posterior

_RISK = 0.3
_HYPOTHESES = 2000
_N, _FEW_ROWS = 100, 20


def _one_draw(losses: Callable[[Any], Any], **options: Any) -> Certificate:
    return certify_draw(losses, **options)[1]


def _uppers(call: Callable[..., Certificate], count: int, delta: float) -> Floats:
    """The bounds for 0, 1, … errors, when the posterior is sure of one of `count` hypotheses.

    Every draw is then that one, so the certificate follows from its errors and holds no chance.
    """
    asked = {"posterior": stats.randint(0, 1), "prior": stats.randint(0, count), "delta": delta}
    rows = np.arange(_FEW_ROWS)
    found = (
        call(lambda _, wrong=rows < errors: wrong, n=_FEW_ROWS, **asked)
        for errors in range(_FEW_ROWS + 1)
    )
    return np.array([certificate.upper for certificate in found])


def _exactly(call: Callable[..., Certificate]) -> list[Enumerated]:
    """Failure rates that are summed over every sample, with a call for each count of errors."""

    def of_best(errors: Counts, delta: float) -> Floats:
        return _uppers(call, _HYPOTHESES, delta)[errors]

    def of_one(delta: float) -> Performance:
        return at_worst_risk(_uppers(call, 1, delta))

    return [
        Enumerated("one hypothesis, worst risk", _FEW_ROWS, of_one),
        best_of(_HYPOTHESES, _FEW_ROWS, 0.5, of_best),
    ]


def _overfitted(
    name: str, call: Callable[..., Certificate], *, floor: float = 0.0, honest: bool = True
) -> Simulated:
    """Every hypothesis has the same true risk, and the posterior favours the luckiest.

    Losses are `floor` or 1 − `floor`. Unless `honest`, the prior is the posterior itself.
    """

    def margin(delta: float, rng: np.random.Generator) -> float:
        wrong = rng.random((_HYPOTHESES, _N)) < _RISK
        weights = softmax(-5.0 * wrong.sum(axis=1))
        posterior = stats.rv_discrete(values=(range(_HYPOTHESES), weights))
        table: Floats = np.where(wrong, 1 - floor, floor)
        certificate = call(
            table.__getitem__,
            n=_N,
            posterior=posterior,
            prior=stats.randint(0, _HYPOTHESES) if honest else posterior,
            delta=delta,
            vectorised=True,
            seed=int(rng.integers(2**53)),
        )
        return least_margin(certificate, floor + (1 - 2 * floor) * _RISK)

    return Simulated.singly(name, _N, margin, SLOW if honest else SLOW // 2)


def _few_draws(name: str, n: int, **options: Any) -> Simulated:
    """A hypothesis is always right or always wrong, so all that is in doubt is the sampling."""
    coin = stats.bernoulli(_RISK)

    def margin(delta: float, rng: np.random.Generator) -> float:
        certificate = certify_posterior(
            lambda wrong: np.full(n, wrong == 1),
            n=n,
            posterior=coin,
            prior=coin,
            delta=delta,
            two_sided=True,
            seed=int(rng.integers(2**53)),
            progress=False,
            **options,
        )
        return least_margin(certificate, _RISK)

    return Simulated.singly(name, n, margin, 4)


def posterior_calls() -> list[Subject]:
    def quietly(losses: Callable[[Any], Any], **options: Any) -> Certificate:
        return certify_posterior(losses, progress=False, **options)

    randomised: list[Problem] = [
        *_exactly(partial(quietly, draws=200)),
        _overfitted("2000 equal", quietly),
        _overfitted("2000 equal, fractional", quietly, floor=0.2),
        _few_draws("20 draws", 100_000, draws=20),
        _few_draws("a draw for each example", 200, draws=1, per_example=True),
    ]
    misused = [
        _overfitted("2000 equal", quietly, honest=False),
        _overfitted("2000 equal, one draw", _one_draw, honest=False),
    ]
    return [
        Subject("certify-posterior", randomised),
        Subject("certify-draw", [*_exactly(_one_draw), _overfitted("2000 equal", _one_draw)]),
        Subject("prior-at-posterior", misused, "fails"),
    ]
