"""A protocol of 20 requirements against one of 1, on a million rows: passes and processor time.

    python benchmarks/protocol.py [MMLU_PRO.csv]

Given the MMLU-Pro table, it also bounds one model's macro-averaged error.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import riskcert
from riskcert.readers.rows.batches import Passes

ROWS = 1_000_000
KINDS = [
    {"min_score": 0.8},
    {"by": "language", "min_score": 0.75},
    {"by": "topic", "min_score": 0.75},
    {"baseline": "current", "min_score": 0},
    {"baseline": "current", "by": "language", "min_score": -0.02},
    {"baseline": "current", "by": "topic", "min_score": -0.02},
    {"macro": "topic", "min_score": 0.8},
    {"value": "{candidate}_latency", "at_most": 2, "min_score": 0.95},
    {"value": "{candidate}_latency", "at_most": 4, "min_score": 0.99},
    {"value": "{candidate}_latency", "at_most": 2, "by": "language", "min_score": 0.9},
]
TWENTY = [{"candidate": name, **kind} for name in ("new", "small") for kind in KINDS]


def results() -> pl.DataFrame:
    rng, skills = np.random.default_rng(0), {"current": 0.83, "new": 0.86, "small": 0.84}
    luck = rng.random(ROWS)
    return pl.DataFrame(
        {
            "id": [f"q{at}" for at in range(ROWS)],
            "language": rng.choice([f"language {at}" for at in range(10)], ROWS),
            "topic": rng.choice([f"topic {at}" for at in range(14)], ROWS),
            **{name: (luck < skill).astype(int) for name, skill in skills.items()},
            **{f"{name}_latency": rng.exponential(0.5, ROWS).round(3) for name in skills},
        }
    )


def measured(requirements: list[dict], path: Path, only: list[str]) -> tuple[int, float]:
    protocol = {"read": {"direction": "scores", "only": only}, "require": requirements}
    with mock.patch.object(Passes, "run", autospec=True, side_effect=Passes.run) as run:
        start = time.process_time()
        assert riskcert.gate(protocol, path).gate.passed
        return run.call_count, time.process_time() - start


def main() -> None:
    names = ["current", "new", "small"]
    with tempfile.TemporaryDirectory() as folder:
        results().write_csv(path := Path(folder) / "results.csv")
        rounds = [[measured(each, path, names) for each in (TWENTY[:1], TWENTY)] for _ in range(3)]
    (few, short), (many, long) = np.min(rounds, axis=0)
    print(f"{many:.0f} passes against {few:.0f}, in {long / short:.2f} times the time")
    for path in sys.argv[1:]:
        table = riskcert.read(path, direction="scores", only="gemini-1.5-pro-002")
        uppers = [riskcert.certify(table, macro="category", seed=seed).upper for seed in range(20)]
        print(f"Macro error: {uppers[0]:.4f}; over 20 seeds {min(uppers):.4f} to {max(uppers):.4f}")


if __name__ == "__main__":
    main()
