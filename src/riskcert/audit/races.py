"""Races with their default shuffle, and the mistake of forgetting who was dropped."""

from collections.abc import Callable
from typing import Any

import numpy as np

from riskcert.api.selection import certify
from riskcert.audit.problems import SLOW, Counts, Simulated, Subject, least_margin
from riskcert.certificate.document import Certificate
from riskcert.racing.running import race

_RISK, _HAIR = 0.3, 1e-6


def _raced(losses: Counts, delta: float, **options: Any) -> Certificate:
    rows, (n, count) = losses.tolist(), losses.shape
    asked = {"delta": delta, "direction": "losses", "progress": False, **options}
    return race(lambda h, row: rows[row][h], range(count), range(n), **asked)


def _equal(
    name: str, shape: tuple[int, int], margin: Callable[[Counts, float], float], cost: int = SLOW
) -> Simulated:
    def drawn(delta: float, rng: np.random.Generator) -> float:
        return margin((rng.random(shape) < _RISK).astype(np.int64), delta)

    return Simulated.singly(name, shape[0], drawn, cost)


def _plain(losses: Counts, delta: float, **options: Any) -> float:
    return least_margin(_raced(losses, delta, **options), _RISK)


def _sorted(losses: Counts, delta: float) -> float:
    """The right answers come first, so a look at the rows as they are stored would pass."""
    return _plain(np.sort(losses, axis=0), delta, max_risk=_RISK - _HAIR)


def _copied(losses: Counts, delta: float) -> float:
    """Each example is listed four times, and nobody says so."""
    listed = np.arange(len(losses)).repeat(4).tolist()
    asked: dict[str, Any] = {"delta": delta, "direction": "losses", "progress": False}
    return least_margin(race(lambda h, row: losses[row, h], [0], listed, **asked), _RISK)


def _forgetful(losses: Counts, delta: float) -> float:
    """The winner is certified as if it had run alone."""
    winner = int(str(_raced(losses, delta).predictor.name))
    return certify(losses[:, winner], delta).upper - _RISK


def races() -> list[Subject]:
    def staged(name: str, width: int, limit: float) -> Simulated:
        return _equal(name, (800, width), lambda rows, delta: _plain(rows, delta, max_risk=limit))

    def against_baseline(losses: Counts, delta: float) -> float:
        return least_margin(_raced(losses, delta, baseline=0, max_risk=-_HAIR), 0.0)

    return [
        Subject(
            "race",
            [
                _equal("40 equal", (150, 40), _plain),
                _equal("3 equal", (150, 3), _plain),
                _equal("copies", (50, 1), _copied),
            ],
        ),
        Subject(
            "race-stages",
            [
                staged("1 just beyond the limit", 1, _RISK - _HAIR),
                staged("1 on the limit", 1, _RISK),
                staged("6 just beyond the limit", 6, _RISK - _HAIR),
                _equal("sorted examples", (800, 1), _sorted),
                _equal("2 equal to a baseline", (400, 3), against_baseline),
            ],
        ),
        Subject("race-forgetting", [_equal("100 equal", (60, 100), _forgetful, cost=4)], "fails"),
    ]
