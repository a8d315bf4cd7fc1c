"""How often a daily gate blocks, and a voting adversary on a real history.

python benchmarks/gates.py [SAMPLES HISTORIES]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import riskcert
from riskcert import audit
from riskcert.audit.gates import BELOW_CHANCE, NOISY_ROWS, VOTERS, most_errors, voted
from riskcert.certificate.ledger import History
from riskcert.rules.budget import Budget

EXAMPLES, RUNS, MARGIN = 200, 5, 0.02


def runs(rng: np.random.Generator, drop: float) -> dict[str, Any]:
    """Examples are solved 80% of the time on average. A drop breaks some of them outright."""
    skill = rng.beta(2, 0.5, EXAMPLES)
    changed = skill * (rng.random(EXAMPLES) >= drop / 0.8)
    old, new = (rng.random(EXAMPLES * RUNS) < each.repeat(RUNS) for each in (skill, changed))
    return {"id": np.arange(EXAMPLES).repeat(RUNS), "old": old, "new": new}


def blocking(samples: int) -> None:
    for drop in (0, MARGIN, 0.05, 0.1, 0.23):
        rng, found = np.random.default_rng(0), Counter[str]()
        for _ in range(samples):
            gate = riskcert.compare(
                scores=runs(rng, drop), baseline="old", min_score=-MARGIN, block_on="regression"
            ).gate
            assert gate is not None
            found[gate.verdict] += 1
        shares = (f"{each} {found[each] / samples:.1%}" for each in ("met", "undecided", "missed"))
        print(f"drop {drop}: {', '.join(shares)}")


def breaks_a_history(rng: np.random.Generator, path: Path) -> bool:
    protocol = {
        "attempts": VOTERS + 1,
        "read": {"direction": "losses"},
        "require": [{"max_risk": BELOW_CHANCE}],
    }

    def passes(wrong: Any, *_: Any) -> bool:
        rows = {"id": np.arange(NOISY_ROWS), "loss": wrong}
        return bool(riskcert.gate(protocol, rows, history=path))

    def aim(told: list[bool]) -> float:
        return most_errors(Budget(0.05, VOTERS + 1, History(tuple(told))).available) / NOISY_ROWS

    return passes(voted(rng, aim, passes)[0])


def adversary(samples: int, histories: int) -> None:
    for found in audit.measure(["reused-rows", "history"], samples=4 * samples):
        print(f"{found.method}, {found.problem}: {found.failure_rate:.1%} of {found.samples}")
    with tempfile.TemporaryDirectory() as folder:
        rng = np.random.default_rng(0)
        broken = sum(breaks_a_history(rng, Path(folder, f"{at}.json")) for at in range(histories))
    print(f"histories on disk: {broken} of {histories} broken")


if __name__ == "__main__":
    samples, histories = map(int, sys.argv[1:] or (1000, 10))
    blocking(samples)
    adversary(samples, histories)
