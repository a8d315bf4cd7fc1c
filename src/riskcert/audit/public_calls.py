"""The public calls, from rows to a certificate. A sample fails if any of its claims is wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from riskcert import bounds
from riskcert.api.ranking import rank
from riskcert.api.selection import certify, compare
from riskcert.api.thresholding import threshold
from riskcert.audit.problems import SLOW, Counts, Floats, Simulated, Subject, least_margin
from riskcert.audit.stopping import luckiest_moments
from riskcert.monitoring.monitor import Monitor

_RISK = 0.3
_RATE = 0.1
_HAIR = 1e-9
_ROWS_EACH_LABEL = 10


def _equal_candidates(
    candidates: int, n: int, margin: Callable[[Counts, float], float], name: str = "equal"
) -> Simulated:
    """Every candidate has the same true risk, and so has every mixture."""

    def drawn(delta: float, rng: np.random.Generator) -> float:
        return margin((rng.random((n, candidates)) < _RISK).astype(np.int64), delta)

    return Simulated.singly(f"{candidates} {name}", n, drawn)


def _certified(name: str = "equal", **options: Any) -> Simulated:
    return _equal_candidates(
        4, 200, lambda table, delta: least_margin(certify(table, delta, **options), _RISK), name
    )


def _shortlisted(table: Counts, delta: float) -> float:
    return least_margin(
        certify(table[:, table.sum(axis=0).argmin()], delta, tried=table.shape[1]), _RISK
    )


def _fractional(table: Counts, delta: float) -> float:
    return least_margin(certify(0.05 + 0.9 * table, delta), 0.05 + 0.9 * _RISK)


def _compared(table: Counts, delta: float) -> float:
    return least_margin(compare(table, delta, baseline=0, two_sided=True), 0.0)


def _monitored(horizon: int = 100) -> Simulated:
    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        streams = rng.random((count, horizon, 2)) < _RISK
        found = []
        for rows, stop in zip(
            streams, luckiest_moments(streams.cumsum(axis=1), _RISK), strict=True
        ):
            monitor = Monitor(2, delta)
            monitor.update(rows[:stop])
            found.append(least_margin(monitor.certify(), _RISK))
        return np.array(found)

    return Simulated("2 equal, watched", horizon, margins, SLOW)


def _dropping(horizon: int = 300, step: int = 30) -> Simulated:
    """Two challengers equal the baseline and must beat it by a hair; a third is far worse.

    The user stops scoring each as soon as it may go, and stops at a verdict. A sample fails if the
    target is certified or any claim is wrong.
    """
    risks = np.array([_RISK, _RISK, _RISK, 0.9])
    target: dict[str, Any] = {"max_risk": -_HAIR, "require": "best"}

    def margin(delta: float, rng: np.random.Generator) -> float:
        rows = (rng.random((horizon, len(risks))) < risks).astype(np.float64)
        monitor = Monitor(len(risks), delta, baseline=0)
        for batch in np.split(rows, horizon // step):
            batch[:, list(map(int, monitor.droppable(**target)))] = np.nan
            monitor.update(batch)
            if monitor.verdict(**target) != "undecided":
                break
        return least_margin(monitor.certify(), dict(zip(monitor.names, risks - _RISK, strict=True)))

    return Simulated.singly("3 against a baseline", horizon, margin)


def _coin_betting(table: Counts, delta: float) -> float:
    """The function that takes rows, on the best candidate of losses 0.05 and 0.95."""
    losses = 0.05 + 0.9 * table[:, table.sum(axis=0).argmin()]
    upper = bounds.coin_betting(losses=losses, kl=np.log(table.shape[1]), n=len(table), delta=delta)
    return float(upper) - (0.05 + 0.9 * _RISK)


def _judged(name: str, labels: int, risk: float, missed: float, false_alarms: float) -> Simulated:
    rows = labels * _ROWS_EACH_LABEL

    def margin(delta: float, rng: np.random.Generator) -> float:
        wrong = rng.random(rows) < risk
        judge = rng.random(rows) < np.where(wrong, 1 - missed, false_alarms)
        table = {"loss": np.where(np.arange(rows) < labels, wrong, np.nan), "judge": judge * 1.0}
        return (
            certify(pl.DataFrame(table), delta, judge="judge", assume="random-sample").upper - risk
        )

    return Simulated.singly(name, labels, margin)


def _ranked(
    name: str, losses: Callable[[np.random.Generator, tuple[int, int]], Floats]
) -> Simulated:
    """Two clear leaders, then three that are equal: of those, no order may be shown."""
    shape, risks = (150, 5), np.array([0.3, 0.3, 1, 1, 1])

    def margin(delta: float, rng: np.random.Generator) -> float:
        claims = rank(losses(rng, shape) * (rng.random(shape) < risks), delta).claims
        ends = [(1, 2) if claim.predictor.name in ("0", "1") else (3, 5) for claim in claims]
        return min(
            min(best - (claim.lower or 1), claim.upper - worst)
            for claim, (best, worst) in zip(claims, ends, strict=True)
        )

    return Simulated.singly(name, shape[0], margin)


def _thresholded(
    name: str, chance: Callable[[Floats], Floats], truth: Callable[[float], float], n: int = 400
) -> Simulated:
    """Confidences are uniform. `chance` gives each one's loss, and `truth` a threshold's rate."""

    def margin(delta: float, rng: np.random.Generator) -> float:
        confidence = rng.random(n)
        marks = rng.random(n) < chance(confidence)
        asked: dict[str, Any] = {"losses": marks, "max_risk": _RATE}
        if name == "recall":
            asked = {"labels": marks, "min_recall": 1 - _RATE}
        chosen = threshold(delta=delta, confidence=confidence, **asked).predictor.threshold
        return _RATE - truth(chosen) if isinstance(chosen, float) else 0.0

    return Simulated.singly(name, n, margin)


def _thresholds() -> list[Simulated]:
    bad, turns, height = _RATE + _HAIR, 16 * np.pi, 0.08
    return [
        _thresholded("all just bad", lambda at: np.full_like(at, bad), lambda _: bad),
        # The error among the accepted rows crosses the target sixteen times.
        _thresholded(
            "waves",
            lambda at: _RATE + height * np.cos(turns * (1 - at)),
            lambda at: _RATE + height * float(np.sinc(turns * (1 - at) / np.pi)),
        ),
        # Half of the rows are positive, at any confidence, so a threshold misses its own share.
        _thresholded("recall", lambda at: np.full_like(at, 0.5), lambda at: at),
    ]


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
    ranked = [
        _ranked("2 equal, 3 equal", lambda rng, shape: rng.integers(2, size=shape).astype(float)),
        _ranked("the same, fractional", lambda rng, shape: rng.random(shape)),
    ]
    judged = [_judged("flattering", 30, 0.1, 0.6, 0.0), _judged("good", 400, 0.3, 0.1, 0.05)]
    return [
        Subject("certify", plain),
        Subject("certify-tried", [_equal_candidates(100, 200, _shortlisted)]),
        Subject("certify-learnt-prior", learnt),
        Subject("compare", [_equal_candidates(4, 200, _compared)]),
        Subject("monitor-class", [_monitored()]),
        Subject("monitor-dropping", [_dropping()]),
        Subject("coin-betting-rows", [_equal_candidates(20, 100, _coin_betting, "fractional")]),
        Subject("rank", ranked),
        Subject("threshold", _thresholds()),
        Subject("judge", judged),
    ]
