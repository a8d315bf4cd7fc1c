"""Makes release.csv: simulated results of three models on 900 questions in three languages.

The new model is the best overall, but worse than the current one in Japanese.
"""

from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(0)
language = rng.choice(["en", "de", "ja"], 900, p=[0.5, 0.3, 0.2])
difficulty = rng.random(len(language))
skills = {"small": 0.72, "current": 0.83, "new": np.where(language == "ja", 0.74, 0.91)}
seconds = {"small": 0.3, "current": 0.7, "new": 0.8}

pl.concat(
    pl.DataFrame(
        {
            "id": [f"q{at}" for at in range(len(language))],
            "language": language,
            "model": name,
            "correct": (difficulty < skill).astype(int),
            "latency": rng.gamma(4, seconds[name] / 4, len(language)).round(2),
        }
    )
    for name, skill in skills.items()
).write_csv(Path(__file__).with_name("release.csv"))
