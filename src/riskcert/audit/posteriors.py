"""The calls for any prior and posterior, and the misuses of them that are most tempting."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import softmax

from riskcert.audit.problems import Floats, Simulated, Subject, least_margin
from riskcert.certificate.document import Certificate
from riskcert.posteriors.certifying import certify_draw, certify_posterior

_RISK = 0.3
_HYPOTHESES = 2000
_N = 100


def _one_draw(losses: Callable[[Any], Any], **options: Any) -> Certificate:
    return certify_draw(losses, **options)[1]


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

    return Simulated.singly(name, _N, margin, 40)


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

    return Simulated.singly(name, n, margin, 40)


def posterior_calls() -> list[Subject]:
    def quietly(losses: Callable[[Any], Any], **options: Any) -> Certificate:
        return certify_posterior(losses, progress=False, **options)

    randomised = [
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
        Subject("certify-draw", [_overfitted("2000 equal", _one_draw)]),
        Subject("prior-at-posterior", misused, "fails"),
    ]
