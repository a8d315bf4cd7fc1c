"""Bounds for rows with weights, beside their usual rivals: margin and failure rate.

    python benchmarks/weights.py [weights] [mmlu] [policies] [--tables FOLDER]

weights   made-up rows of weight 1 or 9, against the weighted t and empirical Bernstein bounds
mmlu      the same on MMLU-Pro's results, with its categories sampled unevenly
policies  a new policy's score from a log, against logarithmic smoothing
"""

import argparse
import math
from pathlib import Path

import numpy as np
import polars as pl
from rich.console import Console
from rich.progress import track
from scipy import optimize, stats

import riskcert

DELTA, SAMPLES = 0.05, 400


def repeated(title):
    console = Console(stderr=True)
    return track(
        range(SAMPLES), title, console=console, transient=True, disable=not console.is_terminal
    )


def weighted_t(losses, weights):
    n, mean = len(losses), np.average(losses, weights=weights)
    error = np.linalg.norm(weights * (losses - mean)) / weights.sum() * math.sqrt(n / (n - 1))
    return mean + stats.t.isf(DELTA, n - 1) * error


def bernstein(losses, weights, greatest):
    """The least u for which Maurer and Pontil's bound shows that E w·(ℓ − u) is negative."""
    n, depth = len(losses), math.log(2 / DELTA)

    def excess(u):
        leads = weights * (losses - u) / greatest
        return leads.mean() + math.sqrt(2 * leads.var(ddof=1) * depth / n) + 7 * depth / (3 * n - 3)

    return 1.0 if excess(1) > 0 else optimize.brentq(excess, 0, 1)


def row(name, n, truth, found):
    """`found` is samples × (the sample's figure, then each bound). All are losses."""
    margins, failures = (
        (found[:, 1:] - found[:, :1]).mean(axis=0),
        (found[:, 1:] < truth).mean(axis=0),
    )
    cells = [
        f"{margin:.4f} ({failed:.1%})" for margin, failed in zip(margins, failures, strict=True)
    ]
    ratios = [f"{margins[0] / other:.2f}" for other in margins[1:]]
    print("| " + " | ".join([name, f"{n:,}", *cells, *ratios]) + " |")


def weighted_row(name, n, truth, greatest, draw):
    rng, found = np.random.default_rng(n), []
    for _ in repeated(name):
        losses, weights = draw(rng, n)
        ours = riskcert.certify(
            {"w": weights, "loss": losses}, DELTA, weight="w", max_weight=greatest
        )
        rivals = weighted_t(losses, weights), bernstein(losses, weights, greatest)
        found.append([ours.empirical_risk, ours.upper, *rivals])
    row(name, n, truth, np.array(found))


def weights(_):
    for name, (share, light, heavy) in {
        "half weigh 9; risks 0.5, 0.1": (0.5, 0.5, 0.1),
        "a fifth weigh 9; risks 0.1, 0.5": (0.2, 0.1, 0.5),
        "half weigh 9; risks 0.3, 0.02": (0.5, 0.3, 0.02),
    }.items():

        def draw(rng, n, share=share, light=light, heavy=heavy):
            is_heavy = rng.random(n) < share
            return rng.random(n) < np.where(is_heavy, heavy, light), np.where(is_heavy, 9.0, 1.0)

        truth = (9 * share * heavy + (1 - share) * light) / (8 * share + 1)
        for n in (50, 200, 1000):
            weighted_row(name, n, truth, 9, draw)


def mmlu(arguments):
    """The hardest category is sampled nine times as often as the easiest, and the rest between."""
    table = pl.read_csv(arguments.tables / "mmlu_pro.csv").drop_nulls()
    _, categories = np.unique(table["category"].to_numpy(), return_inverse=True)
    scores = table.drop("example_id", "category")
    model = max(scores.columns, key=lambda name: scores[name].mean())
    losses = 1 - scores[model].to_numpy()
    risks = np.bincount(categories, losses) / np.bincount(categories)
    chances = np.geomspace(1, 9, len(risks))[risks.argsort().argsort()][categories]

    def draw(rng, n):
        rows = rng.choice(len(losses), n, p=chances / chances.sum())
        return losses[rows], 9 / chances[rows]

    for n in (200, 1000):
        weighted_row(f"MMLU-Pro, {model}", n, losses.mean(), 9, draw)


def policies(_):
    """Ten actions pay from 0.1 to 0.9. Each policy is a softmax of that, with its own sharpness."""
    pays = np.linspace(0.1, 0.9, 10)
    for name, sharpness in {"uniform log": (0, 8), "opposed log": (-3, 8)}.items():
        old, new = (np.exp(each * pays) / np.exp(each * pays).sum() for each in sharpness)
        for n in (200, 2000):
            rng, found = np.random.default_rng(n), []
            lams = np.append(1, np.geomspace(0.1, 10, 21)) / math.sqrt(n)
            for _ in repeated(name):
                actions = rng.choice(len(pays), n, p=old)
                rewards, ratios = rng.random(n) < pays[actions], (new / old)[actions]
                log = {"reward": rewards, "ratio": ratios}
                ours = riskcert.certify(scores=log, delta=DELTA, importance="ratio").upper
                smoothed = np.log1p(lams[:, None] * ratios * rewards).sum(axis=1) + math.log(DELTA)
                found.append([1 - np.mean(ratios * rewards), ours, *(1 - smoothed / (lams * n))])
            found = np.array(found)
            best = 2 + found[:, 2:].mean(axis=0).argmin()
            row(name, n, 1 - new @ pays, found[:, [0, 1, 2, best]])


def main():
    parts = {each.__name__: each for each in (weights, mmlu, policies)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--tables", type=Path, help="the folder that holds mmlu_pro.csv")
    arguments = parser.parse_args()
    chosen = arguments.parts or [name for name in parts if name != "mmlu" or arguments.tables]
    if {*chosen} - {*parts} or ("mmlu" in chosen and not arguments.tables):
        parser.error(f"Choose from {', '.join(parts)}. mmlu needs --tables.")
    for name in chosen:
        print(f"\n{name}")
        parts[name](arguments)


if __name__ == "__main__":
    main()
