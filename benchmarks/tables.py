"""Print the bounds of several methods on wide tables of scores, as a Markdown table.

Run: python benchmarks/tables.py TABLE.csv...
"""

import sys
from pathlib import Path
from statistics import mean

from rich.console import Console
from rich.progress import track

import riskcert

METHODS = {
    "default": {},
    "tiered-betting": {"bound": "tiered-betting"},
    "Occam-kl": {"bound": "chernoff"},
    "mixture: default": {"predictor": "mixture"},
    "mixture: kl": {"predictor": "mixture", "bound": "kl"},
    "mixture: Hoeffding, λ = 0.3": {"predictor": "mixture", "bound": "hoeffding", "lam": 0.3},
}
SEEDS = range(100)


def main(paths: list[Path]) -> None:
    titles = ["table", "n × K", "best on the sample", *METHODS, "learnt prior", "its margin"]
    lines = [titles, ["---"] * len(titles)]
    for path in track(paths, "Certifying", console=Console(stderr=True), transient=True):
        table = riskcert.read(path, direction="scores", missing="worst")
        certificates = [riskcert.certify(table, **options) for options in METHODS.values()]
        learnt = mean(riskcert.certify(table, learn_prior=0.2, seed=seed).upper for seed in SEEDS)
        figures = [certificates[0].empirical_risk, *(each.upper for each in certificates), learnt]
        shape = f"{certificates[0].n} × {len(table.names)}"
        margin = (learnt - figures[0]) / (figures[1] - figures[0])
        lines.append([path.stem, shape, *(f"{figure:.4f}" for figure in figures), f"{margin:.3f}"])
    for line in lines:
        print("|", " | ".join(line), "|")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
