"""Made-up rows that are no plain sample, and the options that say so."""

import numpy as np
import pandas as pd

N = 600
WEIGHT = {"weight": "w", "max_weight": 9}
POOLED = {"cluster": "user", "pooled": 40}
STRATA = {"strata": "lang", "shares": {"en": 70, "ja": 30}}


def traffic(seed=0, n=N):
    rng = np.random.default_rng(seed)
    weight = np.where(rng.random(n) < 0.2, 9, 1)
    columns = {
        "example_id": [f"q{at}" for at in range(n)],
        "user": np.minimum(rng.integers(0, n // 4, n), rng.integers(0, n // 4, n)),
        "lang": rng.choice(["en", "ja"], n),
        "w": weight,
        "old": (rng.random(n) < np.where(weight == 9, 0.5, 0.2)).astype(int),
        "new": (rng.random(n) < np.where(weight == 9, 0.2, 0.1)).astype(int),
    }
    return pd.DataFrame(columns)


def only(frame, *columns):
    return frame[["example_id", *columns, "old", "new"]]


def arms(sizes=(500, 800), seed=0):
    rng = np.random.default_rng(seed)
    arm = rng.permutation(np.repeat(["control", "test"], sizes))
    wrong = rng.random(len(arm)) < np.where(arm == "test", 0.1, 0.3)
    ids = [f"v{at}" for at in range(len(arm))]
    return pd.DataFrame({"example_id": ids, "arm": arm, "loss": wrong.astype(int)})


def log(n=1500, seed=0):
    """The old policy takes the action that pays 0.8, and not 0.3, a fifth of the time."""
    rng = np.random.default_rng(seed)
    good = rng.random(n) < 0.2
    ratios = {"bold": np.where(good, 4.5, 0.125), "shy": np.where(good, 2.0, 0.75)}
    return pd.DataFrame({"reward": (rng.random(n) < np.where(good, 0.8, 0.3)) * 1, **ratios})


POLICIES = {"importance": ["bold", "shy"], "direction": "scores"}
CASES = {
    "weights": (only(traffic(), "w"), WEIGHT, "weighted by w"),
    "pooled": (only(traffic(), "user"), POOLED, "pooled over the examples of all clusters"),
    "both": (only(traffic(), "user", "w"), WEIGHT | POOLED, "clusters and weighted by w"),
    "strata": (only(traffic(), "lang"), STRATA, "for the declared mix of 2 values of lang"),
    "arms": (arms(), {"unpaired": True}, "from separate samples"),
    "policies": (log(), POLICIES, "by its importance ratios"),
}
