"""Projections are held against certificates that are really issued at another n or λ."""

import msgspec
import numpy as np
import pytest

import riskcert
from riskcert.certificate.proofs.calculation import CalculationProof
from riskcert.certificate.proofs.posterior import Sampling
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.rules.projection import against_lambda, against_n
from tests.report.specimens import calculated, errors, fractions, posterior, specimen, tailed


def height(curve, at):
    return np.interp(np.log(at), np.log(curve.at), curve.upper)


def assert_projects(issue):
    """`issue(k)` certifies the same results on k times the data."""
    small, large = issue(1), issue(10)
    curve = against_n(small)
    for real, share in ((small, 0.02), (large, 0.15)):
        margin = real.upper - real.empirical_risk
        assert height(curve, real.n) == pytest.approx(real.upper, abs=share * margin)


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("bound", SelectionProof.bounds)
def test_a_tables_curve_foretells_the_certificate_on_more_data(bound, two_sided):
    rows = errors() if bound == "exact" else fractions()
    options = {"bound": bound, "two_sided": two_sided, "loss_range": (1, 5), "attempts": 3}
    assert_projects(lambda k: riskcert.certify(scores=np.tile(5 - 4 * rows, (k, 1)), **options))


@pytest.mark.parametrize("bound", CalculationProof.bounds)
def test_a_calculations_curve_foretells_it(bound):
    assert_projects(lambda k: calculated(bound, n=1000 * k))


@pytest.mark.parametrize(
    "issue",
    [
        lambda k: riskcert.certify(np.zeros(50 * k)),
        lambda k: riskcert.certify(np.tile(errors() - 3, (k, 1)), loss_range=(-3, 0)),
        lambda k: riskcert.certify(np.tile(fractions(), (k, 1)), posterior=[1 / 6] * 6),
        lambda k: riskcert.compare(np.tile(errors(), (k, 1)), baseline=11),
        lambda k: tailed("sub-gamma", n=1000 * k, tail_scale=2.0),
        lambda k: posterior(n=5000 * k, sampling=Sampling(1, k), prior_weight=0.1),
        lambda k: posterior("fixed", n=5000 * k, divergence=-2.0),
    ],
    ids=["no errors", "shifted", "mixture", "difference", "tails", "sampled", "one draw"],
)
def test_other_kinds_are_foretold_too(issue):
    assert_projects(issue)


@pytest.mark.parametrize("bound", ["hoeffding", "catoni"])
def test_the_lambda_curve_is_what_each_lambda_would_have_certified(bound):
    certificate = riskcert.certify(errors(), bound=bound, two_sided=True)
    curve = against_lambda(certificate)
    for lam, upper in zip(curve.at[::12], curve.upper[::12], strict=True):
        fixed = riskcert.certify(errors(), bound=bound, two_sided=True, lam=lam)
        assert upper == pytest.approx(fixed.upper, rel=1e-6)
    assert curve.paid.upper.min() == pytest.approx(certificate.upper, rel=1e-6)
    assert curve.upper.min() < certificate.upper  # the tempting figure that nobody paid for


def test_a_bound_without_a_lambda_is_shown_beside_hoeffdings():
    certificate = specimen("best")
    curve = against_lambda(certificate)
    assert curve.paid is None
    gap = np.sqrt((np.log(12) + np.log(20)) / (2 * 400))
    assert curve.upper.min() == pytest.approx(certificate.empirical_risk + gap, rel=1e-3)


def test_thiemanns_lambda_is_not_shown_as_paid_for():
    assert against_lambda(calculated("thiemann", lam=0.3)).paid is None


@pytest.mark.parametrize("change", [{"upper": 0.5}, {"bound": "a later bound"}])
def test_there_is_no_curve_for_a_bound_that_no_formula_here_gives(change):
    certificate = specimen("best")
    claim = msgspec.structs.replace(certificate.claims[0], **change)
    other = msgspec.structs.replace(certificate, claims=(claim,))
    assert (against_n(other), against_lambda(other)) == (None, None)
