import math

import pytest

import riskcert
from riskcert import InputError, bounds

GIVEN = {"risk": 0.1, "kl": 50, "n": 10_000}


def test_draws_put_their_error_on_the_ledger_and_in_both_bounds(run):
    certificate = riskcert.calculate("kl", **GIVEN, draws=1000, two_sided=True)
    assert any("1,000 independent draws" in text for text in riskcert.verify(certificate).declared)
    budget, rest = -math.log(0.0025) / 1000, {"kl": 50, "n": 10_000, "delta": 0.045}
    upper = bounds.pac_bayes_kl(risk=bounds.kl_inverse_upper(0.1, budget), **rest)
    gain = bounds.pac_bayes_kl(risk=bounds.kl_inverse_upper(0.9, budget), **rest)
    assert (certificate.lower, certificate.upper) == pytest.approx((1 - gain, upper))
    flags = ["--risk", "0.1", "--kl", "50", "--n", "10000", "--draws", "1000", "--two-sided"]
    assert run("bound", "kl", *flags, "--json").stdout == certificate.to_json()


@pytest.mark.parametrize(
    ("bound", "changes", "message"),
    [
        ("kl", {"draws": 0}, "number of draws"),
        ("kl", {"draws": 2.5}, "number of draws"),
        ("chernoff", {"draws": 9}, "for one model"),
        ("sub-gaussian", {"draws": 9, "variance": 1}, "only for a loss in"),
        ("kl", {"bits": 9}, "Give either"),
        ("kl", {"kl": None, "bits": 0}, "description length"),
        ("kl", {"kl": None, "bits": 9, "draws": 9}, "one model"),
        ("kl", {"sampling_delta": 0.01}, "Give draws"),
        ("kl", {"draws": 9, "sampling_delta": 0.05}, "between 0 and 0.05"),
        ("kl", {"n": 10.5}, "number of examples"),
        ("kl", {"risk": "0.1"}, "as a number"),
        ("kl", {"kl": None}, "at least 0"),
    ],
)
def test_bad_figures_are_named(bound, changes, message):
    with pytest.raises(InputError, match=message):
        riskcert.calculate(bound, **GIVEN | changes)


def test_a_mean_that_the_declared_second_moment_rules_out_is_refused():
    assert riskcert.calculate("second-moment", risk=2.1, kl=1, n=1000, variance=4).upper > 2.1
    with pytest.raises(riskcert.InputError, match="allows a mean of 2,"):
        riskcert.calculate("second-moment", risk=3, kl=1, n=1000, variance=4)


def test_the_part_of_delta_for_sampling_can_be_declared(run):
    certificate = riskcert.calculate("kl", **GIVEN, draws=1000, delta=0.035, sampling_delta=0.01)
    assert any("sampling, 0.01," in text for text in riskcert.verify(certificate).declared)
    risk = bounds.kl_inverse_upper(0.1, -math.log(0.01) / 1000)
    upper = bounds.pac_bayes_kl(risk=risk, kl=50, n=10_000, delta=0.025)
    assert certificate.upper == pytest.approx(upper)
    flags = "--risk 0.1 --kl 50 --n 10000 --draws 1000 --delta 0.035 --sampling-delta 0.01 --json"
    assert run("bound", "kl", *flags.split()).stdout == certificate.to_json()


@pytest.mark.parametrize("bound", ["exact", "chernoff", "kl"])
def test_a_description_too_long_for_a_float_weight_is_charged_in_full(run, bound):
    """A weight of 2 to the power −800,000 is zero as a float."""
    certificate = riskcert.calculate(bound, risk=0, bits=800_000, n=10**7)
    riskcert.verify(certificate)
    price = math.log(2**800_000 * 800_000 * 800_001)
    assert price <= certificate.kl < price + 1e-6
    assert certificate.upper == pytest.approx(-math.expm1(-(price + math.log(20)) / 1e7), rel=1e-4)
    assert certificate.predictor.kind == "fixed"
    flags = ["--risk", "0", "--bits", "800000", "--n", "10000000", "--json"]
    assert run("bound", bound, *flags).stdout == certificate.to_json()
