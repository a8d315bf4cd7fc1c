import json

import numpy as np
import pytest
from scipy.stats import beta, binom

import riskcert
from riskcert import InputError, VerificationError

NESTED = np.column_stack([np.arange(200) < 40, np.arange(200) < 30])


def test_pairing_finds_a_gain_that_separate_intervals_miss():
    better, baseline = riskcert.certify(NESTED, two_sided=True).claims
    assert better.upper > baseline.lower
    certificate = riskcert.compare(NESTED, baseline=0)
    assert certificate.empirical_risk == pytest.approx(-0.05)
    assert -0.05 < certificate.upper < 0
    assert "shows that it is better" in str(certificate)
    assert "clearly worse" in str(riskcert.compare(NESTED, baseline=1))
    assert "does not show" in str(riskcert.compare(NESTED[28:], baseline=0, delta=1e-4))


def test_every_challenger_gets_a_claim_and_pays_for_the_others():
    scores = np.random.default_rng(0).uniform(0, 10, (150, 14))
    options = {"loss_range": (0, 10), "baseline": 3, "two_sided": True}
    certificate = riskcert.compare(scores=scores, **options)
    assert len(certificate.claims) == 13
    for claim in certificate.claims:
        gap = (scores[:, 3] - scores[:, int(claim.predictor.name)]).mean()
        assert claim.lower < gap < claim.upper
        assert claim.empirical_risk == pytest.approx(gap, abs=1e-7)
        assert claim.kl == pytest.approx(np.log(13))
    assert riskcert.compare(scores=scores, tried=500, **options).upper > certificate.upper
    riskcert.verify(certificate, data=scores)
    with pytest.raises(VerificationError):
        riskcert.verify(certificate, data=scores[:, ::-1])


def test_missing_results_count_against_each_side_of_a_difference():
    def interval(rows):
        found = riskcert.compare(rows + [[0, 0]] * 50, baseline=0, missing="worst", two_sided=True)
        return found.lower, found.upper

    lower, upper = interval([[None, 1], [1, None], [None, None]] * 4)
    assert upper == interval([[0, 1], [1, 1], [0, 1]] * 4)[1]
    assert lower == interval([[1, 1], [1, 0], [1, 0]] * 4)[0]


def test_fractional_scores_with_whole_differences_are_not_called_accuracy():
    scores = [[0.5, 0.5], [0, 1], [0.25, 0.25]] * 50
    assert "true mean score" in str(riskcert.compare(scores=scores, baseline=0))


def test_compare_names_a_bad_baseline():
    with pytest.raises(InputError, match="'7' is not among"):
        riskcert.compare(NESTED, baseline=7)
    with pytest.raises(InputError, match="baseline alone"):
        riskcert.compare([0, 1], baseline=0)


def test_compare_gates_on_the_gain(run, tmp_path):
    rows = "".join(f"q{i},{1 - old},{1 - new}\n" for i, (old, new) in enumerate(NESTED * 1))
    (tmp_path / "t.csv").write_text("id,old,new\n" + rows)
    command = ["compare", "t.csv", "--scores", "--baseline", "old"]
    passed = run(*command, "--min-score", 0, "-o", "c.json")
    assert passed.exit_code == 0
    assert "accuracy of the candidate new minus that of old is at least 0.0" in passed.stdout
    assert run(*command, "--min-score", 0.04).exit_code == 1
    assert run("verify", "c.json", "--data", "t.csv").exit_code == 0


@pytest.mark.parametrize(("candidates", "needed"), [(1, 59), (50, 135), (1000, 194)])
def test_error_free_examples_needed(run, candidates, needed):
    result = run("plan", "--risk", 0, "--target", 0.05, "--candidates", candidates, "--json")
    assert json.loads(result.stdout)["n"] == needed


@pytest.mark.parametrize(
    ("risk", "target", "candidates", "chance"),
    [(0.03, 0.05, 50, 0.8), (0.2, 0.3, 1, 0.5), (0.6, 0.7, 7, 0.95), (0.001, 0.02, 1, 0.9)],
)
def test_the_plan_is_the_first_n_that_a_scan_finds(risk, target, candidates, chance):
    sizes = np.arange(1, 3000)
    allowed = binom.ppf(0.05 / candidates, sizes, target) - 1
    chances = binom.cdf(allowed, sizes, risk)
    first = np.argmax(chances >= chance)
    found = riskcert.plan(risk=risk, target=target, candidates=candidates, chance=chance)
    assert (found.n, found.allowed_errors) == (sizes[first], allowed[first])
    assert found.chance == pytest.approx(chances[first])


def test_the_forecast_is_the_bound_at_the_median():
    assert riskcert.plan(risk=0.1, n=1000).upper == pytest.approx(beta.isf(0.05, 101, 900))
    with_kl = riskcert.plan(risk=0.1, n=1000, kl=5, target=0.01)
    assert with_kl.upper == pytest.approx(0.1520011952)
    assert (with_kl.chance, with_kl.allowed_errors) == (0, None)


def test_the_plan_reads_as_sentences(run):
    assert "You need 59 examples" in run("plan", "--risk", 0, "--target", 0.05).stdout
    assert "cannot certify" in run("plan", "--risk", 0, "--target", 0.05, "--n", 58).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 0.1}, "not below the target"),
        ({}, "Give a target"),
        ({"target": 5}, "fraction"),
        ({"n": 0}, "whole number"),
        ({"n": 9, "kl": 1, "candidates": 2}, "not both"),
        ({"n": 9, "kl": -1}, "at least 0"),
        ({"target": 0.10000001}, "over 10,000,000,000"),
    ],
)
def test_impossible_plans_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        riskcert.plan(risk=0.1, **options)
