"""Gates whose limit is barely false or barely true, so that the verdict can only be wrong."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.api.gating import gate, gate_table, load_protocol, protocol_table
from riskcert.api.selection import certify
from riskcert.audit.problems import (
    SLOW,
    Enumerated,
    Floats,
    Performance,
    Simulated,
    Subject,
    at_worst_risk,
    least_margin,
)
from riskcert.certificate.ledger import History
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.rules.budget import Budget

_RISK = 0.3
_LIMIT = _RISK - 1e-6
VOTERS, NOISY_ROWS, BELOW_CHANCE = 50, 500, 0.5 - 1e-6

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
    return least_margin(certify(rows, delta, by="group", max_risk=_LIMIT, require="best"), _RISK)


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


def _verdicts(n: int, limit: float) -> Enumerated:
    """A wrong verdict is a wrong claim too: "met" claims at most the limit, "missed" at least."""

    def outcome(delta: float) -> Performance:
        issued = [certify(np.arange(n) < k, delta, max_risk=limit) for k in range(n + 1)]
        return at_worst_risk(*np.array([(each.upper, each.lower or 0.0) for each in issued]).T)

    return Enumerated(f"limit {limit}, worst risk", n, outcome)


def _exact_uppers(n: int, delta: float) -> Floats:
    return np.asarray(bounds.clopper_pearson(errors=np.arange(n + 1), n=n, delta=delta))


def _unpaid_miss(delta: float) -> Performance:
    """A miss is tested at δ/2, and the claims of the other verdicts give up nothing for it."""
    missed = 1 - _exact_uppers(400, delta / 2)[::-1] > _RISK
    return at_worst_risk(_exact_uppers(400, delta), np.where(missed, _RISK, 0.0))


def _slices_on_the_limit(delta: float, rng: np.random.Generator) -> float:
    rows, limit = _sliced(rng, [150] * 6, [[_RISK]] * 6), _RISK + 1e-6
    return least_margin(certify(rows, delta, by="group", max_risk=limit), _RISK)


def voted(
    rng: np.random.Generator,
    aim: Callable[[list[bool]], float],
    tell: Callable[[Any, list[bool]], bool],
) -> tuple[Any, list[bool]]:
    """The errors of a vote among guesses at noise, whose true risk is ½, and what they were told.

    Each guess knows the answer on enough rows that its risk is what the adversary `aim`s at. The
    gate `tell`s whether it did well. If not, the opposite guess votes.
    """
    known, votes = rng.random(NOISY_ROWS), np.zeros(NOISY_ROWS)
    told: list[bool] = []
    for _ in range(VOTERS):
        wrong, guessed = rng.random(NOISY_ROWS) < 0.5, known < 2 * aim(told)
        told.append(tell(wrong & guessed, told))
        votes += np.where(wrong == told[-1], 1, -1)
    return votes + rng.uniform(-0.5, 0.5, NOISY_ROWS) > 0, told


@cache
def most_errors(delta: float) -> int:
    """The most with which a guess passes."""
    return int(np.count_nonzero(_exact_uppers(NOISY_ROWS, delta) <= BELOW_CHANCE)) - 1


def _vote(shown: str, *, kept: bool) -> Simulated:
    """If only verdicts are `shown`, each guess is aimed at the pass mark, to learn a whole bit."""

    def margin(delta: float, rng: np.random.Generator) -> float:
        def history(told: list[bool]) -> History | None:
            return History(tuple(told)) if kept else None

        def mark(told: list[bool]) -> float:
            if shown == "scores":
                return NOISY_ROWS / 2
            return most_errors(Budget(delta, VOTERS + 1, history(told)).available)

        wrong, told = voted(
            rng, lambda told: mark(told) / NOISY_ROWS, lambda e, told: bool(e.sum() <= mark(told))
        )
        asked = {"read": {"direction": "losses"}, "require": [{"max_risk": BELOW_CHANCE}]}
        text, plan = load_protocol(asked | {"delta": delta, "attempts": VOTERS + 1})
        table = protocol_table(plan, {"id": np.arange(NOISY_ROWS), "loss": wrong})
        return gate_table(text, plan, table, history(told)).upper - (0.5 - BELOW_CHANCE)

    return _problem(f"a vote of {VOTERS}, {shown} shown", NOISY_ROWS, margin, cost=4)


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
        Subject(
            "verdicts",
            [
                _verdicts(100, _RISK),
                _verdicts(100, 0.05),
                _problem("6 slices on the limit", 900, _slices_on_the_limit),
            ],
        ),
        Subject("history", [_vote("verdicts", kept=True)]),
        Subject("unpaid-miss", [Enumerated("limit 0.3, worst risk", 400, _unpaid_miss)], "fails"),
        Subject("reused-rows", [_vote(e, kept=False) for e in ("scores", "verdicts")], "fails"),
    ]
