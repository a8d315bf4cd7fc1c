"""How often a daily gate blocks, what its verdicts cost, and a voting adversary on a real history.

python benchmarks/gates.py [SAMPLES HISTORIES]
"""

import sys
import tempfile
import time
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


def cost() -> None:
    def seconds(losses: Any, **options: Any) -> float:
        start = time.process_time()
        riskcert.certify(losses, **options)
        return time.process_time() - start

    rng = np.random.default_rng(0)
    for shape in ((1000, 1), (1000, 100), (1_000_000, 10)):
        for kind, losses in (("0-1", rng.random(shape) < 0.5), ("graded", rng.random(shape))):
            limits = [{}, *({"max_risk": each, "require": "best"} for each in (0.7, 0.3))]
            # A little more δ each time, so that no bound is remembered.
            plain, met, missed = (
                min(seconds(losses, delta=0.05 + rng.random() / 1e6, **limit) for _ in range(3))
                for limit in limits
            )
            print(f"{shape} {kind}: met {met / plain:.1f}×, missed {missed / plain:.1f}×")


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
    cost()
    adversary(samples, histories)
