"""A judge and a few trusted labels, through the public call. The truth is the labels' mean."""

import numpy as np
import polars as pl

from riskcert.api.guarantee import certify
from riskcert.audit.problems import SLOW, Floats, Simulated, Subject

_ROWS_EACH = 10


def _judged(name: str, labels: int, risk: float, missed: float, false_alarms: float) -> Simulated:
    rows = labels * _ROWS_EACH

    def margin(delta: float, rng: np.random.Generator) -> float:
        wrong = rng.random(rows) < risk
        judge = rng.random(rows) < np.where(wrong, 1 - missed, false_alarms)
        table = {"loss": np.where(np.arange(rows) < labels, wrong, np.nan), "judge": judge * 1.0}
        return certify(pl.DataFrame(table), delta, judge="judge").upper - risk

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        return np.array([margin(delta, rng) for _ in range(count)])

    return Simulated(name, labels, margins, SLOW)


def judged() -> Subject:
    problems = [_judged("flattering", 30, 0.1, 0.6, 0.0), _judged("good", 400, 0.3, 0.1, 0.05)]
    return Subject("judge", problems)
