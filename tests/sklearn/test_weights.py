"""Pooled groups and weighted rows, against the table call on the same losses and known risks."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import beta
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import riskcert
from riskcert import InputError, VerificationError
from riskcert.sklearn import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    PACBayesLinearClassifier,
    PACBayesVoteClassifier,
)


class Sign(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return 1 * (X[:, 0] > 0)


def frozen(X, y, groups=None, weight=None, **settings):
    model = CertifiedClassifier(FrozenEstimator(Sign().fit(X, y)), **settings)
    return model.fit(X, y, groups=groups, weight=weight, prior_data="none")


def visits(patients=200):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(patients), rng.integers(1, 7, patients))
    X = rng.normal(size=(len(groups), 2))
    y = 1 * (X[:, 0] + 0.6 * rng.normal(size=len(X)) > 0)
    return X, y, groups, rng.uniform(0, 4, len(X))


@pytest.mark.parametrize("metric", ["error", "sensitivity", "specificity", "precision"])
@pytest.mark.parametrize("how", ["pooled", "weighted", "both", "weighted groups"])
def test_the_bounds_are_those_of_a_table_of_the_same_losses(metric, how):
    X, y, groups, weight = visits()
    weight = {"pooled": None, "weighted groups": weight[groups]}.get(how, weight)
    groups = None if how == "weighted" else groups
    limits = {
        "pooled": 6 if how in ("pooled", "both") else None,
        "max_weight": None if weight is None else 4,
    }
    model = frozen(X, y, groups, weight, metrics=metric, two_sided=True, **limits)
    called = X[:, 0] > 0
    rows = {"error": y >= 0, "sensitivity": y == 1, "specificity": y == 0, "precision": called}
    columns = {"id": np.arange(len(y)), "loss": 1 * (called != y), "ward": groups, "w": weight}
    table = riskcert.certify(
        pd.DataFrame(columns).dropna(axis=1)[rows[metric]],
        direction="losses",
        id="id",
        cluster=None if groups is None else "ward",
        weight=None if weight is None else "w",
        two_sided=True,
        **limits,
    )
    (own,), (due,) = model.certificate_.claims, table.claims
    assert (own.n, own.lower, own.upper) == (due.n, due.lower, due.upper)
    text = str(model.certificate_) + str(model.certificate_.assumptions)
    assert ("pooled over" in text) == bool(limits["pooled"])
    assert "counts once" not in text
    if limits["pooled"] or groups is None:
        shares = None if weight is None else weight[rows[metric]]
        mean = np.average((called != y)[rows[metric]], weights=shares)
        assert own.empirical_risk == pytest.approx(mean, abs=1e-6)
    data = tuple(each for each in (X, y, groups, weight) if each is not None)
    riskcert.verify(model.certificate_, data=data, model=model)


def test_big_hard_groups_are_covered_and_the_controls_are_not():
    """A fifth of the groups have 12 rows, all wrong in half of them. The others have one, right."""
    rng, trials, risk = np.random.default_rng(1), 60, 0.2 * 6 / (0.2 * 12 + 0.8)
    failures = np.zeros(3, dtype=int)
    for _ in range(trials):
        big = rng.random(150) < 0.2
        groups = np.repeat(np.arange(150), np.where(big, 12, 1))
        X = rng.normal(size=(len(groups), 1))
        y = 1 * ((X[:, 0] > 0) != (big & (rng.random(150) < 0.5))[groups])
        ways = frozen(X, y, groups, pooled=12), frozen(X, y), frozen(X, y, groups)
        failures += [each.certificate_.upper < risk for each in ways]
    pooled, as_independent, as_equals = np.nan_to_num(
        beta.ppf(0.01, failures, trials - failures + 1)
    )
    assert pooled <= 0.05 < min(as_independent, as_equals)


@pytest.mark.parametrize("metric", ["error", "sensitivity", "precision"])
def test_a_search_with_costs_is_replayed_with_its_weights_alone(metric):
    X, y, groups, weight = visits()
    search = CertifiedClassifier(
        LogisticRegression(),
        {"C": [1e-3, 1]},
        metrics=metric,
        prior="learnt",
        costs=[[0, 1], [3, 0]] if metric == "error" else None,
        per_class=True,
        pooled=6,
        max_weight=4,
    ).fit(X, y, groups=groups, weight=pd.Series(weight, name="survey"))
    certificate = search.certificate_
    assert all(claim.quantity.startswith("weighted") for claim in certificate.claims)
    assert "weighted by survey" in certificate._repr_html_()
    riskcert.verify(certificate, data=(X, y, groups, weight), model=search)
    with pytest.raises(VerificationError, match="other losses"):
        riskcert.verify(certificate, data=(X, y, groups, weight[::-1]), model=search)
    with pytest.raises(InputError, match=r"data=\(X, y, groups, weight\)"):
        riskcert.verify(certificate, data=(X, y, groups), model=search)


def test_a_regressor_is_weighted_on_its_certifying_rows():
    X, y, _, weight = visits()
    model = CertifiedRegressor(Ridge(), loss_range=(0, 2), clip=True, max_weight=4)
    rows = model.fit(X, y, weight=weight).certifying_rows_
    mean = np.average(np.abs(model.predict(X) - y)[rows], weights=weight[rows])
    assert model.certificate_.claims[0].empirical_risk == pytest.approx(mean, abs=1e-6)
    riskcert.verify(model.certificate_, data=(X, y, weight), model=model)


def test_each_kind_of_weight_keeps_to_its_own_side():
    X, y, _, weight = visits()
    with sklearn.config_context(enable_metadata_routing=True):
        model = CertifiedClassifier(GaussianNB().set_fit_request(sample_weight=True), max_weight=4)
        priors = [
            model.fit(X, y, weight=weight, **own).estimator_.class_prior_[1]
            for own in ({}, {"sample_weight": 1 + 8 * y})
        ]
    assert priors == pytest.approx([np.delete(y, model.certifying_rows_).mean(), 0.9], abs=0.02)
    assert "do not weight" not in str(model.certificate_.assumptions)


@pytest.mark.filterwarnings("ignore:.*repeat the input")
@pytest.mark.parametrize("duplicates", [None, "copies"])
def test_copies_of_easy_rows_lower_no_bound(duplicates):
    X, y, groups, weight = visits()
    limits = {"pooled": 6, "max_weight": 4}
    clean = frozen(X, y, groups, weight, **limits).certificate_.upper
    rows = np.r_[: len(y), np.flatnonzero((X[:, 0] > 0) == y)[:150]]
    ids = np.r_[groups, 1000:1150]
    data = X[rows], y[rows], ids, weight[rows]
    model = frozen(*data, duplicates=duplicates, **limits)
    careless = frozen(*data, duplicates="independent", **limits).certificate_.upper
    assert careless < clean - 0.01
    assert model.certificate_.upper == pytest.approx(clean, abs=0.004)
    riskcert.verify(model.certificate_, data=data, model=model)


@pytest.mark.parametrize("pooled", [None, 6])
def test_no_rows_or_no_weight_gives_a_vacuous_claim(pooled):
    X, y, groups, weight = visits(20)
    groups, limits = groups if pooled else None, {"pooled": pooled, "max_weight": 4}
    for own in ((-abs(X), y, groups, weight), (X, y, groups, 0 * weight)):
        model = frozen(*own, metrics="precision", **limits)
        assert model.certificate_.upper == 1
        riskcert.verify(model.certificate_, data=own, model=model)


@pytest.mark.parametrize(
    ("cell", "reason"),
    [(4.5, "Row 7.*above the limit"), *((each, "not negative") for each in (-1, None, pd.NA, "x"))],
)
def test_a_bad_weight_is_refused_in_any_row(cell, reason):
    X, y, _, weight = visits(20)
    with pytest.raises(InputError, match=reason):
        frozen(X, y, None, [*weight[:7], cell, *weight[8:]], max_weight=4)


def test_what_cannot_be_weighted_is_refused_with_the_reason():
    X, y, groups, weight = visits(20)
    twice = [np.r_[each, each] for each in (X, y)]
    for given, settings, reason in [
        ((X, y, groups), {"pooled": 5}, "6 rows, above the limit of 5"),
        ((X, y, groups), {"pooled": True}, "most rows"),
        ((X, y), {"pooled": 6}, "Give groups"),
        ((X, y), {"max_weight": 4}, "both"),
        ((X, y, None, weight), {}, "both"),
        ((X, y, None, weight), {"max_weight": np.inf}, "finite"),
        ((X, y, None, weight[1:]), {"max_weight": 4}, "shape"),
        ((X, y, None, np.ma.masked_less(weight, 1)), {"max_weight": 4}, "nan"),
        ((X, y, groups, weight), {"max_weight": 4}, "no one weight"),
        (
            (*twice, None, np.r_[weight, weight / 2]),
            {"max_weight": 4, "duplicates": "copies"},
            "no copies",
        ),
        ((X, y, None, weight), {"max_weight": 4, "metrics": "f1"}, "F1 counts each row once"),
        ((X, y, None, weight), {"max_weight": 4, "metrics": "auc"}, "hands"),
        ((X, y, groups), {"pooled": 6, "metrics": "balanced_accuracy"}, "hands"),
    ]:
        with pytest.raises(InputError, match=reason):
            frozen(*given, **settings)
    threshold = CertifiedThresholdClassifier(GaussianNB(), max_risk=0.1)
    for model in (threshold, PACBayesLinearClassifier(), PACBayesVoteClassifier()):
        with pytest.raises(InputError, match=r"weight.*independent"):
            model.fit(X, y, weight=weight)
    with pytest.raises(InputError, match="cannot be carried"):
        riskcert.transfer(
            frozen(X, y, groups, pooled=6).certificate_, y, y, groups=groups, delta=0.01
        )
