"""Ranks and thresholds, on problems where every wrong claim is only just wrong."""

from collections.abc import Callable

import numpy as np
from scipy.stats import binom

from riskcert.api.ranking import rank
from riskcert.audit.problems import SLOW, Enumerated, Floats, Performance, Simulated, Subject
from riskcert.bounds.crossing import crossing_chance
from riskcert.certificate.families import SUPPLIED
from riskcert.certificate.proofs.thresholds import Rate
from riskcert.certificate.records import Scale
from riskcert.evidence.blocks import to_block
from riskcert.evidence.cuts import Cuts
from riskcert.rules.thresholds import RateTarget, argue_threshold

_HAIR = 1e-9
_RATE = 0.1
Choose = Callable[[Floats, Floats, float], float | None]
"""From confidences, 0-1 losses and δ to a threshold, if any passes."""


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

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        return np.array([margin(delta, rng) for _ in range(count)])

    return Simulated(name, shape[0], margins, SLOW)


def _certified(rate: Rate, value: float) -> Choose:
    def choose(confidences: Floats, losses: Floats, delta: float) -> float | None:
        cuts = Cuts.of_rows(confidences, to_block(losses[:, None], Scale()))
        (argument,), _ = argue_threshold(cuts, [RateTarget(rate, value)], delta, SUPPLIED)
        found = argument.claims[0].predictor.threshold
        return found if isinstance(found, float) else None

    return choose


def _thresholded(
    name: str, choose: Choose, chance: Callable[[Floats], Floats], truth: Callable[[float], float]
) -> Simulated:
    """Confidences are uniform. `chance` gives each one's loss, and `truth` a threshold's rate."""
    n = 400

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        confidences = rng.random((count, n))
        losses = (rng.random((count, n)) < chance(confidences)).astype(np.float64)
        chosen = (choose(*sample, delta) for sample in zip(confidences, losses, strict=True))
        return np.array([0.0 if each is None else _RATE - truth(each) for each in chosen])

    return Simulated(name, n, margins, SLOW // 4)


def _flat(choose: Choose) -> Simulated:
    bad = _RATE + _HAIR
    return _thresholded("all just bad", choose, lambda at: np.full_like(at, bad), lambda _: bad)


def _waves(choose: Choose) -> Simulated:
    """The error among the accepted rows crosses the target sixteen times."""
    turns, height = 16 * np.pi, 0.08

    def truth(threshold: float) -> float:
        return _RATE + height * float(np.sinc(turns * (1 - threshold) / np.pi))

    return _thresholded(
        "waves", choose, lambda at: _RATE + height * np.cos(turns * (1 - at)), truth
    )


def chosen_on_the_rows() -> list[Subject]:
    error, recall = _certified("error rate", _RATE), _certified("recall", 1 - _RATE)
    ranked = [
        _ranked("2 equal, 3 equal", lambda rng, shape: rng.integers(2, size=shape).astype(float)),
        _ranked("the same, fractional", lambda rng, shape: rng.random(shape)),
    ]
    # Half of the rows are positive, at any confidence, so a threshold misses its own share of them.
    missed = _thresholded("recall", recall, lambda at: np.full_like(at, 0.5), lambda at: at)
    return [Subject("rank", ranked), Subject("threshold", [_flat(error), _waves(error), missed])]


def _each_at_full_delta(delta: float, n: int = 400) -> Performance:
    """Every threshold is just bad, and each gets the exact test of a single one."""
    sizes = np.arange(1, n + 1)
    allowed = binom.ppf(delta, sizes, _RATE).astype(int) - 1
    firsts = np.flatnonzero(np.diff(allowed, prepend=-1))
    corners = [(int(allowed[at]), int(sizes[at] - allowed[at])) for at in firsts]
    return Performance(crossing_chance(corners, _RATE, delta), 0.0)


def unpaid_threshold() -> Subject:
    problem = Enumerated("all just bad", 400, _each_at_full_delta)
    return Subject("unpaid-threshold", [problem], "fails")
