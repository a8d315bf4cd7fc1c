"""Rows that are no plain sample: each option through its public call, and its commonest misuse."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from riskcert.api.selection import certify, compare
from riskcert.audit.problems import Simulated, Subject, least_margin
from riskcert.errors import InputError

Generator = np.random.Generator

_LIGHT_RISK = 0.1
_MOST_EXAMPLES = 30
_SHARES = {"easy": 0.5, "hard": 0.49, "rare": 0.01}


def _weighted(
    heavy: float, share: float, risk: float, options: Callable[[Any], dict[str, Any]]
) -> Simulated:
    """A `share` of the rows have the weight `heavy` and this `risk`. The others weigh 1."""
    n, mass = 200, heavy * share
    truth = (mass * risk + (1 - share) * _LIGHT_RISK) / (mass + 1 - share)

    def margin(delta: float, rng: Generator) -> float:
        weights = np.where(rng.random(n) < share, heavy, 1.0)
        losses = rng.random((2, n)) < np.where(weights > 1, risk, _LIGHT_RISK)
        rows = {"weight": weights, "a": losses[0], "b": losses[1]}
        return least_margin(certify(rows, delta, **options(weights)), truth)

    return Simulated.singly(f"weight {heavy:g} on {share:.1%}", n, margin)


def _pooled(**options: Any) -> Simulated:
    """A user's examples are all right or all wrong, and the few heavy users err more."""
    n, share, risk = 150, 0.2, 0.4
    mass = _MOST_EXAMPLES * share
    truth = (mass * risk + (1 - share) * _LIGHT_RISK) / (mass + 1 - share)

    def margin(delta: float, rng: Generator) -> float:
        sizes = np.where(rng.random(n) < share, _MOST_EXAMPLES, 1)
        wrong = rng.random(n) < np.where(sizes > 1, risk, _LIGHT_RISK)
        rows = {"user": np.arange(n).repeat(sizes), "loss": wrong.repeat(sizes)}
        return least_margin(certify(rows, delta, **options), truth)

    return Simulated.singly("users of 1 or 30 rows", n, margin)


def _stratified(sizes: list[int], **options: Any) -> Simulated:
    """The mix has more of the hard strata than the sample has."""
    risks = np.array([0.1, 0.4, 0.9])

    def margin(delta: float, rng: Generator) -> float:
        strata = np.arange(3).repeat(sizes)
        rows = {
            "kind": np.array([*_SHARES])[strata],
            "loss": rng.random(sum(sizes)) < risks[strata],
        }
        return least_margin(certify(rows, delta, **options), risks @ [*_SHARES.values()])

    return Simulated.singly(f"strata of {', '.join(map(str, sizes))}", sum(sizes), margin)


def _arms(margin_of: Callable[[dict[str, Any], float], float]) -> Simulated:
    """The arms are equally good."""
    arms = np.repeat(["control", "test"], [100, 450])

    def margin(delta: float, rng: Generator) -> float:
        return margin_of({"arm": arms, "loss": rng.random(len(arms)) < 0.3}, delta)

    return Simulated.singly("equal arms of 100 and 450", len(arms), margin)


def _unpaired(rows: dict[str, Any], delta: float) -> float:
    return least_margin(compare(rows, delta, baseline="control", unpaired=True, two_sided=True), 0)


def _control_as_known(rows: dict[str, Any], delta: float) -> float:
    is_test = rows["arm"] == "test"
    return certify(rows["loss"][is_test], delta).upper - float(rows["loss"][~is_test].mean())


def _logged(name: str, chance: float, target: float, *, normalised: bool = False) -> Simulated:
    """The log takes the worse of two actions with one `chance`, and the new policy with another."""
    n, risks = 300, np.array([0.3, 0.9])
    truth = float(risks @ [1 - target, target])

    def margin(delta: float, rng: Generator) -> float:
        is_worse = rng.random(n) < chance
        ratios = np.where(is_worse, target / chance, (1 - target) / (1 - chance))
        ratios /= ratios.mean() if normalised else 1
        rows = {"ratio": ratios, "loss": rng.random(n) < risks[is_worse * 1]}
        try:
            return least_margin(certify(rows, delta, importance="ratio", two_sided=True), truth)
        except InputError:  # the ends crossed, so one of them was wrong
            return -1e-6

    return Simulated.singly(name, n, margin)


def sampling_methods() -> list[Subject]:
    def declared(heavy: float, share: float, risk: float) -> Simulated:
        return _weighted(heavy, share, risk, lambda _: {"weight": "weight", "max_weight": heavy})

    mix = partial(_stratified, strata="kind", shares=_SHARES)
    return [
        Subject("weight", [declared(9, 0.3, 0.5), declared(100, 0.005, 1.0)]),
        Subject("pooled", [_pooled(cluster="user", pooled=_MOST_EXAMPLES)]),
        Subject("strata", [mix([400, 150, 100]), mix([400, 150, 2])]),
        Subject("unpaired", [_arms(_unpaired)]),
        Subject("importance", [_logged("near", 0.5, 0.3), _logged("far", 0.003, 0.5)]),
    ]


def sampling_pitfalls() -> list[Subject]:
    problems = {
        "max-weight-from-sample": _weighted(
            100, 0.005, 1.0, lambda weights: {"weight": "weight", "max_weight": weights.max()}
        ),
        "weights-ignored": _weighted(9, 0.3, 0.5, lambda _: {"ignore": "weight"}),
        "pooled-rows-as-independent": _pooled(ignore="user"),
        "strata-ignored": _stratified([400, 150, 2], ignore="kind"),
        "control-arm-as-known": _arms(_control_as_known),
        "ratios-normalised": _logged("far", 0.003, 0.5, normalised=True),
    }
    return [Subject(name, [problem], "fails") for name, problem in problems.items()]
