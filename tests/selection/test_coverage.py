"""Whole certificates, held against risks that are known."""

import itertools

import numpy as np
import pytest
from scipy.stats import beta, binom, multinomial

import riskcert

DELTA = 0.2


def lowest_plausible_rate(failures, trials):
    return beta.ppf(1e-4, failures, trials - failures + 1) if failures else 0.0


def test_the_winner_of_a_hundred_is_covered_and_the_uncorrected_one_is_not():
    # The winner's bound depends on its errors alone, and the least of 100 counts has a known law.
    def failure_chance(tried):
        too_low = [
            errors
            for errors in range(25, 62)
            if riskcert.certify(np.arange(200) < errors, tried=tried).upper < 0.3
        ]
        return 1 - binom.sf(max(too_low), 200, 0.3) ** 100

    assert failure_chance(100) <= 0.05
    assert failure_chance(1) == pytest.approx(0.974, abs=0.001)


@pytest.mark.parametrize(
    "bound", ["tiered-betting", "betting", "chernoff", "catoni", "coin-betting"]
)
def test_fractional_losses_are_covered_on_both_sides_by_enumeration(bound):
    values, n = np.array([0.0, 0.37, 1.0]), 9
    samples = [c for c in itertools.product(range(n + 1), repeat=3) if sum(c) == n]
    certificates = [
        riskcert.certify(np.repeat(values, counts), DELTA, bound=bound, two_sided=True)
        for counts in samples
    ]
    lower, upper = np.array([(each.lower, each.upper) for each in certificates]).T
    worst = 0.0
    for chances in np.random.default_rng(0).dirichlet([0.7] * 3, 300):
        risk = chances @ values
        worst = max(worst, multinomial.pmf(samples, n, chances) @ ((risk > upper) | (risk < lower)))
    assert 0 < worst <= DELTA


@pytest.mark.parametrize("options", [{"predictor": "mixture"}, {"learn_prior": 0.3}])
def test_choices_made_on_the_sample_are_covered(options):
    rng = np.random.default_rng(1)
    failures = sum(
        riskcert.certify(rng.random((40, 8)) < 0.5, DELTA, **options).upper < 0.5
        for _ in range(100)
    )
    assert lowest_plausible_rate(failures, 100) <= DELTA


def test_a_comparison_is_covered_by_enumeration():
    rows, n = np.array([[1, 0], [0, 0], [0, 1]]), 10
    samples = [c for c in itertools.product(range(n + 1), repeat=3) if sum(c) == n]
    certificates = [
        riskcert.compare(np.repeat(rows, counts, axis=0), DELTA, baseline=0, two_sided=True)
        for counts in samples
    ]
    lower, upper = np.array([(each.lower, each.upper) for each in certificates]).T
    worst = 0.0
    for chances in np.random.default_rng(0).dirichlet([0.7] * 3, 300):
        gap = chances[2] - chances[0]
        worst = max(worst, multinomial.pmf(samples, n, chances) @ ((gap > upper) | (gap < lower)))
    assert 0 < worst <= DELTA
