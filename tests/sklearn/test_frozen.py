"""Frozen models: asked for what they saw at any depth, and kept as certified."""

import threading

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

import riskcert
from riskcert import InputError
from riskcert.sklearn import CertifiedClassifier, CertifiedRegressor, PACBayesVoteClassifier
from tests.sklearn.worlds import fresh_rows

TREE, FOREST = DecisionTreeClassifier(), ensemble.RandomForestClassifier(5)


def frozen(estimator, X, y):
    np.random.seed(0)
    return FrozenEstimator(clone(estimator).fit(X.copy(), y))


def certify(model, X, y):
    return CertifiedClassifier(model).fit(X, y, prior_data="none").certificate_


def declares_unseen(certificate):
    return any("frozen" in text for text in riskcert.verify(certificate).declared)


@pytest.mark.parametrize(
    "wrap",
    [
        CalibratedClassifierCV,
        make_pipeline,
        FixedThresholdClassifier,
        lambda part: ensemble.VotingClassifier([("old", part), ("new", GaussianNB())]),
        lambda part: GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb": [part]}, cv=2),
    ],
)
@pytest.mark.parametrize(
    "certifier", [CertifiedClassifier, lambda model: PACBayesVoteClassifier([model])]
)
def test_nested_frozen_parts_are_checked_declared_and_copied(wrap, certifier):
    X, y = fresh_rows(300)
    part = frozen(FOREST, X, y)
    model = certifier(wrap(part))
    with pytest.raises(InputError, match="as prior_data"):
        model.fit(X, y)
    with pytest.raises(InputError, match="also in prior_data"):
        model.fit(X, y, prior_data=(X, y))
    assert declares_unseen(model.fit(*fresh_rows(300, seed=1), prior_data=(X, y)).certificate_)
    before = model.predict(X)
    part.estimator.fit(X, 1 - y)
    assert (model.predict(X) == before).all()


def test_a_frozen_step_is_declared():
    step = frozen(SelectKBest(k=2), *fresh_rows(100, seed=1))
    X, y = fresh_rows(100)
    assert declares_unseen(certify(make_pipeline(step, GaussianNB()), X, y))
    assert not declares_unseen(certify(make_pipeline(SelectKBest(k=2), GaussianNB()), X, y))


@pytest.mark.parametrize(
    ("estimator", "certifier"),
    [
        (LogisticRegression(), CertifiedClassifier),
        (TREE, CertifiedClassifier),
        (SVR(), lambda model: CertifiedRegressor(model, loss_range=(0, 9))),
        (FOREST, PACBayesVoteClassifier),
    ],
)
def test_refitting_the_original_leaves_the_certified_model_alone(estimator, certifier):
    X, y = fresh_rows(200, seed=1)
    original = frozen(estimator, X, y)
    model = certifier(original).fit(*fresh_rows(200), prior_data=(X, y))
    before = model.predict(X)
    original.estimator.fit(X, 1 - y)
    assert (model.predict(X) == before).all()


def test_a_copied_forest_shares_its_nodes_and_ignores_a_warm_start():
    X, y = fresh_rows(200, seed=1)
    original = frozen(FOREST, X, y)
    vote = PACBayesVoteClassifier(original).fit(*fresh_rows(200), prior_data=(X, y))
    assert vote.voters_[0].tree_ is original.estimator[0].tree_
    original.estimator.set_params(warm_start=True, n_estimators=50).fit(X, 1 - y)
    assert len(vote.voters_) == 5


def test_a_model_that_cannot_be_copied_is_refused():
    model = frozen(GaussianNB(), *fresh_rows(50, seed=1))
    model.estimator.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be copied"):
        certify(model, *fresh_rows(50))
