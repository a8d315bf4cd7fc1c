"""Gates on problems where the requirement is barely false, so that any pass is a failure."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from riskcert.api.gating import gate
from riskcert.api.selection import certify
from riskcert.audit.problems import SLOW, Simulated, Subject, least_margin
from riskcert.certificate.proofs.worst import ProtocolProof

_RISK = 0.3
_LIMIT = _RISK - 1e-6

_problem = partial(Simulated.singly, cost=2 * SLOW)


def _sliced(rng: np.random.Generator, sizes: list[int], risks: Any) -> dict[str, Any]:
    """`risks` is slices × candidates."""
    slices = np.repeat(np.arange(len(sizes)), sizes)
    losses = rng.random((len(slices), len(risks[0]))) < np.asarray(risks)[slices]
    named = {f"m{at}": column for at, column in enumerate(losses.T)}
    return {"group": [f"g{at}" for at in slices], **named}


def _worst_slice(delta: float, rng: np.random.Generator) -> float:
    """Each candidate has another worst slice, and is far better on the rest."""
    rows = _sliced(rng, [150] * 3, 0.05 + (_RISK - 0.05) * np.eye(3))
    return least_margin(certify(rows, delta, by="group", max_risk=_LIMIT), _RISK)


def _each_slice(delta: float, rng: np.random.Generator) -> float:
    return least_margin(certify(_sliced(rng, [150] * 4, [[_RISK]] * 4), delta, by="group"), _RISK)


def _macro(delta: float, rng: np.random.Generator) -> float:
    """The largest task is the easiest, so the pooled mean would pass."""
    rows = _sliced(rng, [400, 150, 100], [[0.05], [0.35], [0.5]])
    return least_margin(certify(rows, delta, macro="group", max_risk=_LIMIT), _RISK)


def _small_tasks(delta: float, rng: np.random.Generator) -> float:
    """They are few enough that each task gets hands of its own."""
    rows = _sliced(rng, [10, 10, 10, 20, 40], [[0.4], [0.35], [0.3], [0.25], [0.2]])
    return least_margin(certify(rows, delta, macro="group", max_risk=_LIMIT), _RISK)


def _pass_at_k(delta: float, rng: np.random.Generator) -> float:
    """Three runs of each example. Half of them are easy, and the others make up the risk."""
    failing = rng.choice([0.1, np.sqrt(2 * _RISK - 0.1**2)], 150).repeat(3)
    rows = {"id": np.arange(150).repeat(3), "loss": rng.random(len(failing)) < failing}
    return least_margin(certify(rows, delta, pass_at=2, max_risk=_LIMIT), _RISK)


def _chosen(risks: Any, **settings: Any) -> Callable[[float, np.random.Generator], float]:
    def margin(delta: float, rng: np.random.Generator) -> float:
        everywhere = {"by": "group", "max_risk": _LIMIT}
        protocol = {"delta": delta, "read": {"direction": "losses"}, "require": [everywhere]}
        certificate = gate(protocol | settings, _sliced(rng, [300] * len(risks), risks))
        (proof,) = certificate.proofs
        assert isinstance(proof, ProtocolProof)
        weights = np.array([[each.get(f"m{at}", 0) for at in (0, 1)] for each in proof.choices])
        truths = (weights / weights.sum(axis=1, keepdims=True) @ np.transpose(risks)).max(axis=1)
        return float(min([claim.upper for claim in certificate.claims] - (truths - _LIMIT)))

    return margin


def gates() -> list[Subject]:
    costs = {"m0": 1, "m1": 2}
    opposed, level = [[0.2, 0.4], [0.4, 0.2]], [[_RISK, _RISK], [0.05, 0.05]]
    cheapest = _chosen([[_RISK, 0.05], [0.05, _RISK]], choose="cheapest", costs=costs)
    mixtures = [
        _problem(name, 600, _chosen(risks, choose="cheapest-mixture", costs=costs))
        for name, risks in (("2 opposed on 2 slices", opposed), ("2 equal on 2 slices", level))
    ]
    macros = [_problem("3 unequal tasks", 650, _macro), _problem("5 small tasks", 90, _small_tasks)]
    return [
        Subject("worst-slice", [_problem("3, each with its own worst", 450, _worst_slice)]),
        Subject("each-slice", [_problem("4 equal slices", 600, _each_slice)]),
        Subject("macro", macros),
        Subject("pass-at-k", [_problem("pass@2 of 3 runs", 150, _pass_at_k)]),
        Subject("cheapest", [_problem("2, each with its own worst", 600, cheapest)]),
        Subject("cheapest-mixture", mixtures),
    ]
