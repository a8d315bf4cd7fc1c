"""Gaffke's bound beside the t, bootstrap and betting intervals: width and failure rate.

Run: python benchmarks/intervals.py
"""

import numpy as np
from rich.console import Console
from rich.progress import track
from scipy import stats

import riskcert

DELTA, SAMPLES, RESAMPLES = 0.05, 2000, 1000


def discrete(values, chances):
    return np.dot(values, chances), lambda rng, n: rng.choice(values, n, p=chances)


# Each is the true mean and a way to draw losses.
LAWS = {
    "even": (0.5, lambda rng, n: rng.random(n)),
    "grades 1 to 5": discrete([0, 0.25, 0.5, 0.75, 1], [0.45, 0.3, 0.15, 0.06, 0.04]),
    "skewed, Beta(0.2, 4)": (0.2 / 4.2, lambda rng, n: rng.beta(0.2, 4, n)),
    "rare large loss": discrete([0, 0.1, 0.9], [0.6, 0.38, 0.02]),
    "close pair": discrete([0, 0.5, 1], [0.01, 0.96, 0.03]),
}


def bootstrap(losses, rng):
    values, counts = np.unique(losses, return_counts=True)
    if len(values) < 10:  # the same resampling, and much faster
        means = rng.multinomial(len(losses), counts / len(losses), RESAMPLES) @ values / len(losses)
    else:
        means = rng.choice(losses, (RESAMPLES, len(losses))).mean(axis=1)
    return np.quantile(means, 1 - DELTA)


def certified(samples, bound):
    """Each sample's own certificate. Ten share a table and ten times δ, for speed."""
    tables = (samples[start : start + 10].T for start in range(0, len(samples), 10))
    each = (riskcert.certify(table, 10 * DELTA, bound=bound).claims for table in tables)
    return np.array([claim.upper for claims in each for claim in claims])


def coverage():
    rng, lines = np.random.default_rng(0), []
    cases = [(name, n) for name in LAWS for n in (30, 100, 1000)]
    for name, n in track(cases, "Sampling", console=Console(stderr=True), transient=True):
        mean, draw = LAWS[name]
        samples = np.array([draw(rng, n) for _ in range(SAMPLES)])
        student = samples.mean(axis=1) + stats.t.isf(DELTA, n - 1) * stats.sem(samples, axis=1)
        uppers = [
            student,
            np.array([bootstrap(losses, rng) for losses in samples]),
            certified(samples, "gaffke"),
            certified(samples, "tiered-betting"),
        ]
        widths = [each.mean() - samples.mean() for each in uppers]
        cells = (
            f"{width / widths[0]:.2f}, {np.mean(each < mean):.1%}"
            for width, each in zip(widths, uppers, strict=True)
        )
        lines.append(f"| {name} | {n} | {' | '.join(cells)} |")
    print("Mean margin over the t interval's, and failure rate")
    print("| losses | n | t | bootstrap | gaffke | tiered-betting |", *lines, sep="\n")


if __name__ == "__main__":
    coverage()
