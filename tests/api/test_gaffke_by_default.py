"""From tables to certificates by Gaffke's bound, and through the verifier."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest

import riskcert
from riskcert import InputError, VerificationError, bounds
from riskcert.certificate.loading import parse
from riskcert.chance import in_share
from riskcert.evidence.tally import Tally


def graded(n, candidates, seed=0):
    return np.random.default_rng(seed).beta(2, np.linspace(3, 9, candidates), (n, candidates))


def edited(certificate, change):
    document = json.loads(certificate.to_json())
    change(document)
    return parse(json.dumps(document).encode(), "The certificate")


def test_zero_one_losses_keep_their_name_and_need_no_premise():
    losses = [1] * 40 + [0] * 160
    plain, named = riskcert.certify(losses), riskcert.certify(losses, bound="gaffke")
    assert (plain.bound, named.bound) == ("exact", "gaffke")
    assert plain.upper == named.upper
    assert not any("0-1" in each.text for each in plain.assumptions)
    riskcert.verify(named, data=losses)
    one_fraction = riskcert.certify([1] * 40 + [1e-6] + [0] * 159)
    assert 0 <= one_fraction.upper - plain.upper < 1e-6


@pytest.mark.parametrize("n", [1, 2, 40, 3000])
@pytest.mark.parametrize("delta", [0.05, 1e-20])
def test_every_claim_is_just_outside_the_bound_on_the_rows(n, delta):
    losses = np.c_[graded(n, 12), np.full(n, 0.3), np.ones(n), np.zeros(n)]
    certificate = riskcert.certify(losses, delta, two_sided=True)
    riskcert.verify(certificate, data=losses)
    for place, claim in enumerate(certificate.claims):
        column = losses[:, int(claim.predictor.name)]
        ends = bounds.gaffke(losses=np.c_[column, 1 - column], delta=delta / 30)
        margins = ends - [column.mean(), 1 - column.mean()]
        excess = np.array([claim.upper, 1 - claim.lower]) - ends
        assert (excess > -2e-7).all()
        assert (excess <= 5e-4 + margins * (0.04 if place < 8 else 0.25)).all()


def test_rounding_costs_no_more_of_the_margin_at_a_million_rows():
    losses = np.random.default_rng(1).integers(0, 11, 10**6) / 10
    margin = bounds.gaffke(losses=losses, delta=0.05) - losses.mean()
    assert 1 <= (riskcert.certify(losses).upper - losses.mean()) / margin < 1.005


def test_tiny_losses_are_no_looser_than_with_bets():
    losses = np.random.default_rng(2).exponential(2e-5, 100_000)
    assert riskcert.certify(losses).upper < riskcert.certify(losses, bound="tiered-betting").upper


def test_a_certificate_stays_small_and_in_order():
    certificate = riskcert.compare(graded(3000, 40), baseline=20)
    knots = [len(each.losses.knots) for each in certificate.proofs[0].paired.candidates]
    assert sum(knots) <= 1024 + 9 * 128 + 29 * 32
    uppers = [claim.upper for claim in certificate.claims]
    assert uppers == sorted(uppers)


def test_mixtures_priors_and_missing_results():
    losses = graded(300, 3)
    losses[::7, 1] = np.nan
    guarantee = riskcert.Guarantee(losses, bound="gaffke", prior=[0.2, 0.8, 0], missing="worst")
    each = [guarantee.certify(name).upper for name in "012"]
    blend = guarantee.certify([0.25, 0.75, 0])
    assert (blend.upper, each[2]) == (pytest.approx(0.25 * each[0] + 0.75 * each[1]), 1)
    riskcert.verify(blend, data=losses)


def test_a_prior_that_takes_every_row_leaves_the_vacuous_bound():
    certificate = riskcert.certify(graded(3, 2), learn_prior=0.999, two_sided=True)
    assert (certificate.n, certificate.upper) == (0, 1)
    riskcert.verify(certificate, data=graded(3, 2))


@pytest.mark.parametrize("field", ["scatter", "total"])
def test_the_data_confirm_what_was_rounded(field):
    losses = graded(500, 1)

    def nudge(document):
        document["proofs"][0]["candidates"][0]["losses"][field] -= 1

    with pytest.raises(VerificationError, match="other losses"):
        riskcert.verify(edited(riskcert.certify(losses), nudge), data=losses)


@pytest.mark.parametrize(("wins", "losses"), [(15, 6), (15, 7), (5, 0), (4, 0)])
def test_a_comparison_shows_a_gain_when_the_sign_test_does(wins, losses):
    rows = [[1, 0]] * wins + [[0, 1]] * losses + [[0, 0]] * 100
    signs = binomtest(wins, wins + losses, alternative="greater")
    assert (riskcert.compare(rows, baseline=0).upper < 0) == (signs.pvalue < 0.05)


def test_compare_still_offers_betting(run, tmp_path):
    losses = graded(400, 2)
    by_bets = riskcert.compare(losses, baseline=0, bound="betting")
    assert riskcert.compare(losses, baseline=0).upper < by_bets.upper
    riskcert.verify(by_bets, data=losses)
    np.savetxt(tmp_path / "t.csv", losses, delimiter=",", header="a,b", comments="")
    result = run("compare", "t.csv", "--losses", "--baseline", "a", "--bound", "betting", "--json")
    assert json.loads(result.stdout)["upper"] == by_bets.upper


@pytest.mark.parametrize("baseline", [None, 2])
def test_the_learnt_prior_follows_the_rows_set_aside(baseline):
    losses, options = graded(400, 4), {"learn_prior": 0.25, "seed": 3}
    if baseline is None:
        certificate = riskcert.certify(losses, **options)
    else:
        certificate = riskcert.compare(losses, baseline=baseline, **options)
    aside = losses[in_share(np.arange(400, dtype=np.uint64), 0.25, 3)]
    totals = aside[:, [at for at in range(4) if at != baseline]].sum(axis=0)
    least = totals.min()
    weights = np.exp(-3 * (totals - least) / np.sqrt(least * (1 - least / len(aside)) + 1))
    (proof,) = certificate.proofs[0].leaves()
    assert [each.prior for each in proof.candidates] == pytest.approx(weights / weights.sum())
    assert (certificate.n, certificate.seeds) == (400 - len(aside), {"split": 3})
    riskcert.verify(certificate, data=losses)


def test_a_prior_of_another_sharpness_is_refused(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(Tally, "sharpness", lambda _: 7.0)
        tuned = riskcert.certify(graded(200, 3), learn_prior=0.2)
    with pytest.raises(VerificationError, match="another sharpness"):
        riskcert.verify(tuned, data=graded(200, 3))


def test_a_comparison_cannot_both_learn_a_prior_and_count_others():
    with pytest.raises(InputError, match="cannot be combined"):
        riskcert.compare(graded(20, 3), baseline=0, learn_prior=0.2, tried=9)
