"""Gates on problems where the requirement is barely false, so that any pass is a failure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.api.gating import gate
from riskcert.api.guarantee import certify
from riskcert.audit.problems import SLOW, Floats, Simulated, Subject
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.worst import ProtocolProof

_RISK = 0.3
_LIMIT = _RISK - 1e-6

Columns = dict[str, Any]


def _problem(
    name: str, n: int, margin: Callable[[float, np.random.Generator], float], cost: int = 2 * SLOW
) -> Simulated:
    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        return np.array([margin(delta, rng) for _ in range(count)])

    return Simulated(name, n, margins, cost)


def _sliced(rng: np.random.Generator, sizes: list[int], risks: Any) -> Columns:
    """`risks` is slices × candidates."""
    slices = np.repeat(np.arange(len(sizes)), sizes)
    losses = rng.random((len(slices), len(risks[0]))) < np.asarray(risks)[slices]
    named = {f"m{at}": column for at, column in enumerate(losses.T)}
    return {"group": [f"g{at}" for at in slices], **named}


def _least_margin(certificate: Certificate) -> float:
    return min(claim.upper for claim in certificate.claims) - _RISK


def _worst_slice(delta: float, rng: np.random.Generator) -> float:
    """Each candidate has another worst slice, and is far better on the rest."""
    rows = _sliced(rng, [150] * 3, 0.05 + (_RISK - 0.05) * np.eye(3))
    return _least_margin(certify(rows, delta, by="group", max_risk=_LIMIT))


def _each_slice(delta: float, rng: np.random.Generator) -> float:
    return _least_margin(certify(_sliced(rng, [150] * 4, [[_RISK]] * 4), delta, by="group"))


def _macro(delta: float, rng: np.random.Generator) -> float:
    """The largest task is the easiest, so the pooled mean would pass."""
    rows = _sliced(rng, [400, 150, 100], [[0.05], [0.35], [0.5]])
    return _least_margin(certify(rows, delta, macro="group", max_risk=_LIMIT))


def _small_tasks(delta: float, rng: np.random.Generator) -> float:
    """They are few enough that each task gets hands of its own."""
    rows = _sliced(rng, [10, 10, 10, 20, 40], [[0.4], [0.35], [0.3], [0.25], [0.2]])
    return _least_margin(certify(rows, delta, macro="group", max_risk=_LIMIT))


def _pass_at_k(delta: float, rng: np.random.Generator) -> float:
    """Three runs of each example. Half of them are easy, and the others make up the risk."""
    failing = rng.choice([0.1, np.sqrt(2 * _RISK - 0.1**2)], 150).repeat(3)
    rows = {"id": np.arange(150).repeat(3), "loss": rng.random(len(failing)) < failing}
    return _least_margin(certify(rows, delta, pass_at=2, max_risk=_LIMIT))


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


def _slices_at_whole_delta(delta: float, rng: np.random.Generator) -> float:
    """Reading a worst-of's guides as claims."""
    errors = rng.binomial(150, _RISK, 10)
    return float(np.min(bounds.clopper_pearson(errors=errors, n=150, delta=delta))) - _RISK


def _translations_dealt_apart(delta: float, rng: np.random.Generator) -> float:
    """The same questions in thirty languages, dealt as if they were independent tasks."""
    copies = np.tile(rng.random(600) < _RISK, (30, 1))
    hands = rng.permuted(copies, axis=1).mean(axis=0)
    return float(bounds.gaffke(losses=hands, delta=delta)) - _RISK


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


def gate_pitfalls() -> list[Subject]:
    guides = _problem("10 equal slices", 1500, _slices_at_whole_delta, 1)
    shared = _problem("30 translations", 18000, _translations_dealt_apart, 2)
    return [
        Subject("guides-as-claims", [guides], "fails"),
        Subject("shared-questions", [shared], "fails"),
    ]
