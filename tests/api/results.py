"""Evaluation results in which the new prompt is better overall, but worse in one language."""

import numpy as np
import polars as pl

LANGUAGES = ("de", "en", "ja")


def wide(n=1500, seed=0, drop=0.09):
    rng = np.random.default_rng(seed)
    language, luck = rng.choice(LANGUAGES, n, p=[0.3, 0.5, 0.2]), rng.random(n)
    return pl.DataFrame(
        {
            "id": [f"q{at}" for at in range(n)],
            "language": language,
            "current": (luck < 0.8).astype(int),
            "new": (luck < np.where(language == "ja", 0.8 - drop, 0.85)).astype(int),
        }
    )


def long(**options):
    """With a latency for each result: the new prompt is the slower."""
    rows = wide(**options).unpivot(
        ["current", "new"], index=["id", "language"], variable_name="model", value_name="correct"
    )
    seconds = np.random.default_rng(1).exponential(np.where(rows["model"] == "new", 0.5, 0.3))
    return rows.with_columns(latency=seconds)


def runs(n=60, each=4, seed=0):
    rng = np.random.default_rng(seed)
    chances = rng.beta(2, 2, n)
    return pl.DataFrame(
        [
            {"id": at, "run": run, "topic": "xy"[at % 2], "passed": int(rng.random() < chances[at])}
            for at in range(n)
            for run in range(each)
        ]
    )


def protocol(*requirements, **settings):
    return {"read": {"direction": "scores"}, "require": list(requirements), **settings}
