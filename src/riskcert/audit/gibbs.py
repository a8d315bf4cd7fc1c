"""`gibbs`, with its defaults and with samplers that cannot mix, and a misreading of its draw."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from riskcert import bounds
from riskcert.audit.problems import SLOW, Floats, Simulated, Subject
from riskcert.certificate.document import Certificate
from riskcert.posteriors.gibbs import gibbs

_N, _COINS = 100, 1000
_Margin = Callable[[Any, Certificate, Floats], float]


def _of_draw(drawn: Any, certificate: Certificate, risks: Floats) -> float:
    return certificate.upper - float(risks[drawn])


def _of_mixture(particles: Any, certificate: Certificate, risks: Floats) -> float:
    return certificate.upper - float(particles.weights @ risks[list(particles.hypotheses)])


def _without_kl(drawn: Any, certificate: Certificate, risks: Floats) -> float:
    """The draw gets the bound of a hypothesis that was fixed before the sample."""
    errors = round(certificate.empirical_risk * _N)
    upper = bounds.clopper_pearson(errors=errors, n=_N, delta=certificate.delta)
    return float(upper - risks[drawn])


def _coins(name: str, margin: _Margin = _of_draw, cost: int = SLOW, **options: Any) -> Simulated:
    """Every hypothesis errs by its own coin, so the one that is drawn is nearly all luck."""
    risks, prior = np.linspace(0.5, 0.52, _COINS), stats.randint(0, _COINS)

    def drawn(delta: float, rng: np.random.Generator) -> float:
        wrong = rng.random((_COINS, _N)) < risks[:, None]
        asked = {"n": _N, "prior": prior, "delta": delta, "vectorised": True, "progress": False}
        return margin(*gibbs(wrong.__getitem__, **asked, **options), risks)

    return Simulated.singly(name, _N, drawn, cost)


def _planes(size: int = 20) -> Simulated:
    """Labels are noise, which a plane in many dimensions fits well. Every true risk is ½."""
    prior = stats.norm(np.zeros(size))

    def drawn(delta: float, rng: np.random.Generator) -> float:
        rows = rng.standard_normal((size, _N))
        _, certificate = gibbs(
            lambda w: w @ rows < 0, n=_N, prior=prior, delta=delta, vectorised=True, progress=False
        )
        return certificate.upper - 0.5

    return Simulated.singly("planes through noise", _N, drawn)


def gibbs_draws() -> list[Subject]:
    stuck: dict[str, Any] = {"cost": 2, "particles": 10, "moves": 0, "lam": 0.5}
    problems = [
        _coins("1000 coins"),
        _planes(),
        _coins("no moves", **stuck),
        _coins("no moves, mixture", _of_mixture, predictor="mixture", **stuck),
    ]
    control = _coins("no moves", _without_kl, moves=0, lam=3)
    return [Subject("gibbs", problems), Subject("draw-as-fixed", [control], "fails")]
