"""The public calls, from rows to a certificate. A sample fails if any of its claims is wrong."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.api.comparison import compare
from riskcert.api.guarantee import certify
from riskcert.audit.problems import SLOW, Counts, Floats, Simulated, Subject
from riskcert.audit.stopping import luckiest_moments
from riskcert.certificate.document import Certificate
from riskcert.monitoring.monitor import Monitor

_RISK = 0.3


def _margin(certificate: Certificate, truth: float | Mapping[str, float]) -> float:
    """`truth` is that of every claim, or of each candidate by name."""
    margins = []
    for claim in certificate.claims:
        own = truth[claim.predictor.name or ""] if isinstance(truth, Mapping) else truth
        margins += [claim.upper - own, *([] if claim.lower is None else [own - claim.lower])]
    return float(np.min(margins))


def _equal_candidates(
    candidates: int, n: int, margin: Callable[[Counts, float], float], name: str = "equal"
) -> Simulated:
    """Every candidate has the same true risk, and so has every mixture."""

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        tables = ((rng.random((n, candidates)) < _RISK).astype(np.int64) for _ in range(count))
        return np.array([margin(table, delta) for table in tables])

    return Simulated(f"{candidates} {name}", n, margins, SLOW)


def _certified(name: str = "equal", **options: Any) -> Simulated:
    return _equal_candidates(
        4, 200, lambda table, delta: _margin(certify(table, delta, **options), _RISK), name
    )


def _shortlisted(table: Counts, delta: float) -> float:
    return _margin(
        certify(table[:, table.sum(axis=0).argmin()], delta, tried=table.shape[1]), _RISK
    )


def _fractional(table: Counts, delta: float) -> float:
    return _margin(certify(0.05 + 0.9 * table, delta), 0.05 + 0.9 * _RISK)


def _compared(table: Counts, delta: float) -> float:
    return _margin(compare(table, delta, baseline=0, two_sided=True), 0.0)


def _monitored(horizon: int = 100) -> Simulated:
    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        streams = rng.random((count, horizon, 2)) < _RISK
        found = []
        for rows, stop in zip(
            streams, luckiest_moments(streams.cumsum(axis=1), _RISK), strict=True
        ):
            monitor = Monitor(2, delta)
            monitor.update(rows[:stop])
            found.append(_margin(monitor.certify(), _RISK))
        return np.array(found)

    return Simulated("2 equal, watched", horizon, margins, SLOW)


def _dropping(horizon: int = 300, step: int = 30) -> Simulated:
    """Two challengers equal the baseline and must beat it by a hair; a third is far worse.

    The user stops scoring each as soon as it may go, and stops at a verdict. A sample fails if the
    target is certified or any claim is wrong.
    """
    risks = np.array([_RISK, _RISK, _RISK, 0.9])

    def margin(delta: float, rows: Floats) -> float:
        monitor = Monitor(len(risks), delta, baseline=0)
        for batch in np.split(rows, horizon // step):
            batch[:, list(map(int, monitor.droppable(max_risk=-1e-9)))] = np.nan
            monitor.update(batch)
            if monitor.verdict(max_risk=-1e-9) != "undecided":
                break
        return _margin(monitor.certify(), dict(zip(monitor.names, risks - _RISK, strict=True)))

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        tables = (rng.random((count, horizon, len(risks))) < risks).astype(np.float64)
        return np.array([margin(delta, rows) for rows in tables])

    return Simulated("3 against a baseline", horizon, margins, SLOW)


def _coin_betting(table: Counts, delta: float) -> float:
    """The function that takes rows, on the best candidate of losses 0.05 and 0.95."""
    losses = 0.05 + 0.9 * table[:, table.sum(axis=0).argmin()]
    upper = bounds.coin_betting(losses=losses, kl=np.log(table.shape[1]), n=len(table), delta=delta)
    return float(upper) - (0.05 + 0.9 * _RISK)


def public_calls() -> list[Subject]:
    plain = [
        _certified(),
        _certified("equal, mixture", predictor="mixture"),
        _equal_candidates(4, 200, _fractional, "fractional"),
    ]
    learnt = [
        _certified(learn_prior=0.3),
        _certified("equal, mixture", learn_prior=0.3, predictor="mixture"),
    ]
    return [
        Subject("certify", plain),
        Subject("certify-tried", [_equal_candidates(100, 200, _shortlisted)]),
        Subject("certify-learnt-prior", learnt),
        Subject("compare", [_equal_candidates(4, 200, _compared)]),
        Subject("monitor-class", [_monitored()]),
        Subject("monitor-dropping", [_dropping()]),
        Subject("coin-betting-rows", [_equal_candidates(20, 100, _coin_betting, "fractional")]),
    ]
