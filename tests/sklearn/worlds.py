"""Data whose distribution is known exactly, so that any predictor's true risk is a finite sum."""

import numpy as np
from scipy.stats import binom


class World:
    """Rows are uniform over `points`, and `chances[i, k]` is the chance of class k at point i."""

    def __init__(self, points, chances):
        self.points, self.chances = points, chances

    def sample(self, n, seed):
        rng = np.random.default_rng([1, seed])
        rows = rng.integers(len(self.points), size=n)
        y = (rng.random((n, 1)) > self.chances[rows].cumsum(axis=1)[:, :-1]).sum(axis=1)
        return self.points[rows], y

    def risk(self, predict):
        return 1 - self.chances[np.arange(len(self.points)), predict(self.points)].mean()

    def class_risk(self, predict, label):
        return np.average(predict(self.points) != label, weights=self.chances[:, label])


def noisy_world(classes=2, noise=0.2, features=4, points=2000):
    """A linear rule, with the label redrawn at random in a share `noise` of the rows."""
    rng = np.random.default_rng(7)
    X = rng.standard_normal((points, features))
    best = (X @ rng.standard_normal((features, classes))).argmax(axis=1)
    return World(X, (1 - noise) * np.eye(classes)[best] + noise / classes)


def coin_flips(features=4):
    return noisy_world(noise=1.0, features=features)


def fresh_rows(n, classes=2, seed=0):
    """Rows with no repeats, for tests that need no true risk."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 4))
    return X, (X[:, :classes] + 0.3 * rng.standard_normal((n, classes))).argmax(axis=1)


def within_delta(failures, delta):
    """Whether the failure rate's 99.9% lower confidence limit is at most δ."""
    return binom.sf(sum(failures) - 1, len(failures), delta) >= 0.001
