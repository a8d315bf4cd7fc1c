"""How often a 95% lower bound on the winner's accuracy is above its true accuracy.

python benchmarks/winner.py [SAMPLES]
"""

import sys
from collections.abc import Callable
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

import riskcert

ROOT = Path(__file__).parent.parent
EXAMPLES, DELTA, SKILL = 500, 0.05, 0.8
COUNTS = (1, 2, 5, 10, 20, 40)
SWEEP = pl.read_csv(ROOT / "examples/digits_sweep.csv").drop("example_id").to_numpy()
# Each has a contrast of at least 3.5 on white and on a dark page.
INK, USUAL, OURS = "#767d87", "#d1590f", "#2a7fd4"

Sample = tuple[NDArray[np.int64], NDArray[np.float64]]  # results, and the true accuracies
Source = Callable[[np.random.Generator, int], Sample]


def equals(rng: np.random.Generator, count: int) -> Sample:
    return rng.binomial(1, SKILL, (EXAMPLES, count)), np.full(count, SKILL)


def sweep(rng: np.random.Generator, count: int) -> Sample:
    """The sweep's rows stand for the population, so each model's true accuracy is known."""
    models = rng.permutation(SWEEP, axis=1)[:, :count]
    return rng.choice(models, EXAMPLES), models.mean(axis=0)


def wrong(results: NDArray[np.int64], truth: NDArray[np.float64]) -> tuple[bool, bool]:
    certificate = riskcert.certify(scores=results, delta=DELTA)
    assert certificate.at_least is not None
    winner = int(str(certificate.predictor.name))
    test = stats.binomtest(int(results[:, winner].sum()), EXAMPLES, alternative="greater")
    usual = test.proportion_ci(1 - DELTA, method="wilson").low
    return usual > truth[winner], certificate.at_least > truth[winner]


def failure_rates(source: Source, samples: int) -> NDArray[np.float64]:
    rng, rates = np.random.default_rng(0), []
    for count in COUNTS:
        usual, ours = np.mean([wrong(*source(rng, count)) for _ in range(samples)], axis=0)
        print(f"{source.__name__}, best of {count}: Wilson {usual:.1%}, riskcert {ours:.1%}")
        rates.append((usual, ours))
    return 100 * np.array(rates)


def draw(panels: dict[str, NDArray[np.float64]], path: Path) -> None:
    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    matplotlib.rcParams.update(dict.fromkeys(inked, INK))
    matplotlib.rcParams.update({"font.size": 12, "svg.hashsalt": "winner"})
    figure = Figure(figsize=(7.2, 3.3), layout="constrained")
    figure.suptitle("How often is the winner's 95% bound wrong?", weight="bold")
    figure.supxlabel("candidates that the winner was picked from", size=12)
    for axes, (title, rates) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.axhline(100 * DELTA, color=INK, dashes=(3, 3), linewidth=1, label="the promised 5%")
        lines = (("usual interval", USUAL, "s"), ("riskcert", OURS, "o"))
        for (label, colour, marker), line in zip(lines, rates.T, strict=True):
            axes.plot(COUNTS, line, color=colour, marker=marker, label=label, clip_on=False)
            axes.text(1.15 * COUNTS[-1], line[-1], f"{line[-1]:.1f}%", color=colour, weight="bold")
        axes.set(xscale="log", ylim=(0, 100))
        axes.set_title(title, size=12)
        axes.set_xticks(COUNTS, map(str, COUNTS))
        axes.yaxis.set_major_formatter("{x:.0f}%")
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(path, transparent=True, metadata={"Date": None})


if __name__ == "__main__":
    samples = int(sys.argv[1]) if sys.argv[1:] else 1000
    panels = {
        "Equally good, unrelated errors": failure_rates(equals, samples),
        "A real hyperparameter sweep": failure_rates(sweep, samples),
    }
    draw(panels, ROOT / "docs/benchmarks/winner.svg")
