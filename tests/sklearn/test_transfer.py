"""Carrying a certificate to another model."""

import numpy as np
import pytest
from scipy.stats import beta, binom
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

import riskcert
from riskcert import InputError
from riskcert.report import render
from riskcert.sklearn import (
    CertifiedClassifier,
    PACBayesLinearClassifier,
    PACBayesVoteClassifier,
    certify_forest,
)
from tests.conftest import ROOT
from tests.sklearn.worlds import fresh_rows

X, y = fresh_rows(600)
NEW_INPUTS = fresh_rows(3000, seed=1)[0]


def of_forest():
    return certify_forest(RandomForestClassifier(9, random_state=0).fit(X, y), X, y, 0.04)


@pytest.mark.parametrize(
    "model",
    [
        CertifiedClassifier(GaussianNB(), metrics=["accuracy", "auc"], two_sided=True, attempts=2),
        PACBayesVoteClassifier(RandomForestClassifier(5)),
        PACBayesLinearClassifier(prior="data-free"),
        PACBayesLinearClassifier(prior="data-free", predictor="mean"),
        None,
    ],
)
def test_the_bound_is_the_sum_of_two_on_one_ledger(model, tmp_path):
    first = model.set_params(delta=0.04).fit(X, y).certificate_ if model else of_forest()
    first.save(tmp_path / "first.json")
    old, new = NEW_INPUTS[:, 0] > 0, NEW_INPUTS[:, 0] > 0.05
    carried = riskcert.transfer(tmp_path / "first.json", old, new, delta=0.05, tried=2, name="int8")
    apart = np.sum(old != new)
    assert carried.upper == pytest.approx(first.upper + beta.isf(0.005, apart + 1, 3000 - apart))
    assert sum(entry.delta for entry in carried.ledger) == pytest.approx(0.05)
    limited = any("at most 2 attempts" in each.text for each in carried.assumptions)
    assert limited == (first.attempts == 2)
    assert "of int8 is" in str(riskcert.verify(carried).certificate)
    assert "carried from" in render(carried, "html")


def test_coverage_by_enumeration_where_every_disagreement_is_a_new_error():
    def failure_chance(upper):
        uppers = np.array([[upper(e, d) for d in range(13)] for e in range(13)])
        return max(
            np.outer(*binom.pmf(range(13), 12, [[risk], [gap]]))[uppers < risk + gap].sum()
            for risk in np.linspace(0.01, 0.5, 25)
            for gap in np.linspace(0.01, 0.5, 25)
        )

    firsts = [riskcert.certify(np.arange(12) < errors, 0.1) for errors in range(13)]

    def carried(errors, apart):
        old = np.arange(12) % 2
        return riskcert.transfer(
            firsts[errors], old, old ^ (np.arange(12) < apart), delta=0.2
        ).upper

    assert 0 < failure_chance(carried) <= 0.2
    # The control leaves out the margin of the disagreement, and one of the rows that disagree.
    assert failure_chance(lambda errors, apart: firsts[errors].upper + (apart - 1) / 12) > 0.2


def test_groups_are_counted_on_both_sides():
    model = CertifiedClassifier(GaussianNB(), delta=0.04, unit="patient")
    first = model.fit(X, y, groups=np.arange(600) // 3).certificate_
    old, new = model.predict(NEW_INPUTS), GaussianNB().fit(X, y).predict(NEW_INPUTS)
    carried = riskcert.transfer(first, old, new, delta=0.05, groups=np.arange(3000) // 10)
    assert riskcert.verify(carried).certificate.proofs[0].disagreement.n == 300
    with pytest.raises(InputError, match="counts patients"):
        riskcert.transfer(first, old, new, delta=0.05)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"delta": 0.04}, "leaves nothing"),
        ({"new": [0]}, "shapes"),
        ({"new": [[0.1, 0.9], [0.9, 0.1]]}, "argmax"),
        ({"new": [0.2, 0.9]}, "not scores"),
        ({"new": [1, None]}, "gaps"),
        ({"new": ["no", "yes"]}, "same labels"),
        ({"groups": [1, 2]}, "Leave out groups"),
        ({"certificate": riskcert.certify([0.5, 0.2], 0.04)}, "overall error rate"),
        ({"certificate": riskcert.certify(np.eye(2), 0.04, posterior=[0.5, 0.5])}, "fixed model"),
        ({"certificate": riskcert.compare(np.eye(2), 0.04, baseline=0)}, "overall error rate"),
    ],
)
def test_what_cannot_be_carried_is_refused(given, message):
    usual = {"certificate": riskcert.certify(y, 0.04), "certified": [0, 1], "new": [0, 1]}
    with pytest.raises(InputError, match=message):
        riskcert.transfer(**usual | {"delta": 0.05} | given)


def test_the_worst_of_several_runs_cannot_be_carried():
    saved = ROOT / "tests/fixtures/version1/runs_all_pass.json"
    with pytest.raises(InputError, match="overall error rate"):
        riskcert.transfer(saved, [0, 1], [0, 1], delta=0.5)
