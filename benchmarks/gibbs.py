"""Certificates of `riskcert.gibbs` with default settings.

    python benchmarks/gibbs.py FOLDER [--seeds 5]

FOLDER is that of uci.py. Each real set gives 300 rows at random. Its other rows measure the error,
and scale the columns that are not indicators. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from uci import holdout, load

import riskcert
from riskcert.sklearn import PACBayesLinearClassifier

ROWS = 300
GAUSSIAN_TARGET = 0.135


def gaussian_classes(rng, n, size=10):
    """Two unit Gaussians whose means are 3 apart."""
    y = rng.integers(2, size=n)
    return rng.standard_normal((n, size)) + (2 * y[:, None] - 1) * 1.5 / np.sqrt(size), y


def problems(folder):
    """Each has a name, X, y, and the number of rows in a sample."""
    yield "Gaussian", *gaussian_classes(np.random.default_rng(0), 100_000), 1000
    for name in ("mushroom", "phishing", "adult"):
        yield name, *load(folder, name, one_hot=True)[::2], ROWS
    yield "breast cancer", *load_breast_cancer(return_X_y=True), ROWS


def signed(X, y):
    """A linear classifier w, with its intercept last, errs where w @ this is not positive."""
    return np.ascontiguousarray(np.c_[X, np.ones(len(X))].T * (2 * y - 1))


def one_sample(X, y, n, seed):
    order = np.random.default_rng(seed).permutation(len(y))
    sample, rest = order[:n], order[n:]
    is_indicator = np.isin(X[rest], (-1, 0, 1)).all(axis=0)
    X = np.where(is_indicator, X, (X - X[rest].mean(0)) / np.maximum(X[rest].std(0), 1e-12))
    rows, start = signed(X[sample], y[sample]), time.process_time()
    w, certificate = riskcert.gibbs(
        lambda w: w @ rows <= 0, n=n, prior=norm(np.zeros(len(rows))), seed=seed
    )
    seconds = time.process_time() - start
    riskcert.verify(certificate)
    linear = PACBayesLinearClassifier(
        prior="data-free", duplicates="independent", random_state=seed
    )
    fit, held = np.split(sample, 2)
    logistic = LogisticRegression(max_iter=2000).fit(X[fit], y[fit])
    return (
        np.mean(w @ signed(X[rest], y[rest]) <= 0),
        certificate.upper,
        min(claim.upper for claim in linear.fit(X[sample], y[sample]).certificate_.claims),
        holdout(logistic.predict(X[held]) != y[held]) / 100,
        seconds,
    )


def certificates(folder, seeds):
    print("set | test error | gibbs | its range | data-free linear | hold-out | seconds")
    met = True
    for name, X, y, n in problems(folder):
        runs = np.array([one_sample(X, y, n, seed) for seed in range(seeds)])
        error, upper, linear, held, seconds = np.median(runs, axis=0)
        spread = f"{runs[:, 1].min():.3f} to {runs[:, 1].max():.3f}"
        print(
            f"{name} | {error:.3f} | {upper:.3f} | {spread} | {linear:.3f} | {held:.3f} | "
            f"{seconds:.1f}"
        )
        met &= upper <= (GAUSSIAN_TARGET if name == "Gaussian" else linear)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    return 0 if certificates(options.folder, options.seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
