"""The estimates of what would settle a gate, and of what it can catch, against simulation."""

import re

import numpy as np
import pytest
from scipy.stats import binom

import riskcert
from riskcert.report.outlook import outlook


def paired(wins, losses, n):
    same = [0] * (n - wins - losses)
    return {"new": [0] * wins + [1] * losses + same, "old": [1] * wins + [0] * losses + same}


def figure(pattern, certificate):
    return float(re.search(pattern, " ".join(outlook(certificate)))[1].replace(",", ""))


@pytest.mark.parametrize(
    ("wins", "losses", "options", "advice"),
    [
        (40, 10, {}, "$"),
        (20, 20, {"max_risk": 0.03}, "$"),
        (10, 40, {"two_sided": True}, "$"),
        (10, 40, {"max_risk": 0}, "$"),
        (10, 40, {}, ".* would show it worse, given --two-sided"),
        (25, 20, {}, ".* would show it better"),
        (20, 20, {"max_risk": 0.005}, ".* would show the limit met"),
        (20, 25, {"max_risk": 0}, ".* would show the limit missed"),
        (20, 20, {}, ".* too close to call"),
    ],
)
def test_only_an_open_question_gets_advice(wins, losses, options, advice):
    certificate = riskcert.compare(paired(wins, losses, 1000), baseline="old", **options)
    assert re.match(advice, " ".join(outlook(certificate)))


@pytest.mark.parametrize(
    ("ahead", "options", "level"), [(1, {}, 0.05), (-1, {"max_risk": 0}, 0.025)]
)
def test_so_many_fresh_examples_decide_about_four_times_in_five(ahead, options, level):
    table = paired(*(30, 22)[::ahead], 400)
    n = figure(r"about ([\d,]+) fresh", riskcert.compare(table, baseline="old", **options))
    more, fewer, _ = np.random.default_rng(0).multinomial(n, [0.075, 0.055, 0.87], 20000).T
    # On results of 0 and 1, the bound shows a side exactly when the sign test does.
    assert 0.76 < np.mean(binom.cdf(fewer, more + fewer, 0.5) <= level) < 0.84


def test_slices_near_the_limit_must_all_be_lucky_together():
    table = {"kind": [*"abcd"] * 100, "right": [1] * 340 + [0] * 60}
    gated = riskcert.certify(scores=table, by="kind", min_score=0.8)
    n = int(figure(r"about ([\d,]+) fresh", gated))
    most_wrong = binom.ppf(0.05, n, 0.2) - 1
    assert 0.76 < binom.cdf(most_wrong, n, 0.15) ** 4 < 0.84


def test_a_regression_of_the_stated_size_is_caught_about_four_times_in_five():
    gated = riskcert.compare(paired(9, 9, 200), baseline="old", max_risk=0, block_on="regression")
    size = figure(r"block a true difference in risk of ([\d.]+)", gated)
    kept = 0.045 * (1 - size)
    rng = np.random.default_rng(0)
    wins, losses, _ = rng.multinomial(200, [kept, kept + size, 1 - 2 * kept - size], 20000).T
    assert 0.75 < np.mean(binom.cdf(wins, wins + losses, 0.5) <= 0.025) < 0.85


def test_too_few_examples_are_said_to_catch_nothing():
    gated = riskcert.compare(paired(0, 0, 3), baseline="old", max_risk=0.02, block_on="regression")
    assert outlook(gated)[-1] == "These examples are too few to catch any regression."


def test_a_mixture_is_told_how_much_larger_a_sample_it_needs():
    rows, asked = [[0, 1], [1, 0]] + [[0, 0]] * 8, {"posterior": [0.5, 0.5], "max_risk": 0.13}
    growth = int(figure(r"about (\d+) times", riskcert.certify(rows * 10, **asked)))
    assert riskcert.certify(rows * 10 * growth, **asked).gate.passed
    assert not riskcert.certify(rows * growth, **asked).gate.passed
