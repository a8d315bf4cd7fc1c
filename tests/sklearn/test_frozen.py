"""Frozen models: refused on their training rows, accepted on new ones, and kept as certified."""

import itertools
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import riskcert
from riskcert import InputError
from riskcert.sklearn import CertifiedClassifier, CertifiedRegressor, PACBayesVoteClassifier
from riskcert.sklearn.frozen.surprise import (
    surprise_of_covering,
    surprise_of_cuts,
    surprise_of_spreading,
)
from tests.sklearn.worlds import fresh_rows

TREE, FOREST = DecisionTreeClassifier(), ensemble.RandomForestClassifier(5)
DEEP = [
    TREE,
    FOREST,
    DecisionTreeClassifier(class_weight="balanced"),
    DecisionTreeRegressor(),
    ensemble.RandomForestRegressor(5),
    ensemble.RandomForestClassifier(5, class_weight="balanced"),
    ensemble.RandomForestClassifier(5, class_weight="balanced_subsample"),
    ensemble.ExtraTreesClassifier(5, class_weight="balanced"),
    ensemble.BaggingClassifier(n_estimators=5, max_features=2),
    ensemble.BaggingClassifier(SVC(gamma=50), 3, max_features=2),
    ensemble.VotingClassifier([("bayes", GaussianNB()), ("forest", FOREST)]),
    ensemble.StackingClassifier([("tree", TREE)], cv=2, passthrough=True),
    GridSearchCV(make_pipeline(PCA(3), FOREST), {"pca__whiten": [True]}, cv=2),
    make_pipeline(StandardScaler(copy=False), "passthrough", FOREST),
    make_pipeline(PCA(3), SVC(gamma=50)),
    CalibratedClassifierCV(SVC(gamma=50), cv=2),
    OneVsRestClassifier(TREE),
    RFE(TREE, n_features_to_select=2),
    TransformedTargetRegressor(DecisionTreeRegressor()),
    SVC(gamma=50),
    SVR(),
    KernelRidge(),
    GaussianProcessRegressor(alpha=0.1),
]
SHALLOW = [
    ensemble.GradientBoostingClassifier(n_estimators=20),
    ensemble.GradientBoostingRegressor(n_estimators=100, max_depth=1, learning_rate=1),
    ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2)),
    ensemble.RandomForestClassifier(30, max_depth=2),
]


def flips(n, seed=0):
    return fresh_rows(n, seed=seed)[0], np.random.default_rng([1, seed]).integers(2, size=n)


def frozen(estimator, X, y):
    np.random.seed(0)
    return FrozenEstimator(clone(estimator).fit(X.copy(), y))


def certify(model, X, y):
    if is_classifier(model):
        return CertifiedClassifier(model).fit(X, y).certificate_
    return CertifiedRegressor(model, loss_range=(0, 1), clip=True).fit(X, y).certificate_


def assert_refused(model, X, y):
    with pytest.raises(InputError, match="these very rows"):
        certify(model, X, y)


def declares_unseen(certificate):
    return any("frozen" in text for text in riskcert.verify(certificate).declared)


def name(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("estimator", DEEP + SHALLOW, ids=name)
def test_training_rows_are_refused_and_as_many_new_ones_are_not(estimator):
    X, y = flips(300)
    model = frozen(estimator, X, y)
    assert_refused(model, X, y)
    assert_refused(model, X, 1 - y)
    assert declares_unseen(certify(model, *flips(300, seed=1)))


@pytest.mark.parametrize("estimator", DEEP, ids=name)
def test_shuffling_and_adding_a_few_rows_hides_nothing(estimator):
    X, y = flips(1100)
    order = np.random.default_rng(0).permutation(1100)
    assert_refused(frozen(estimator, X[:1000], y[:1000]), X[order], y[order])


@pytest.mark.parametrize("estimator", [KernelRidge(), SVC()], ids=name)
def test_stored_rows_give_away_a_partial_overlap(estimator):
    X, y = flips(600)
    assert_refused(frozen(estimator, X[:400], y[:400]), X[200:], y[200:])


@pytest.mark.parametrize("container", [sparse.csr_matrix, pd.DataFrame, np.float32])
@pytest.mark.parametrize("estimator", [FOREST, SVC()], ids=name)
def test_the_container_hides_nothing(estimator, container):
    X, y = flips(200)
    assert_refused(frozen(estimator, container(X), y), container(X), y)


@pytest.mark.filterwarnings("ignore:.*repeat another")
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=1),
        ensemble.RandomForestClassifier(20, max_depth=1, bootstrap=False),
        ensemble.GradientBoostingClassifier(n_estimators=20, max_depth=1),
        TREE,
        FOREST,
        KernelRidge(),
        SVC(),
    ],
    ids=name,
)
def test_new_rows_of_discrete_features_are_accepted(estimator):
    rng = np.random.default_rng(0)
    for width, n in itertools.product([1, 3, 6, 10], [6, 40, 400]):
        X, y = rng.integers(2, size=(5 * n, width)), np.arange(5 * n) % 2
        model = frozen(estimator, X[:n], y[:n])
        for rows in (slice(n, 2 * n), slice(n, n + n // 2), slice(n, None)):
            assert certify(model, X[rows], y[rows]).n == len(y[rows])


def test_the_other_half_of_a_stratified_split_is_accepted():
    y = np.arange(1600) % 40
    X = y[:, None] + np.random.default_rng(0).uniform(0, 0.1, (1600, 1))
    X_old, X_new, y_old, y_new = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
    assert certify(frozen(TREE, X_old, y_old), X_new, y_new).empirical_risk == 0


@pytest.mark.parametrize("n", [4, 5, 7])
def test_no_distribution_makes_a_match_likelier_than_its_surprise_says(n):
    draws = np.array(list(itertools.product(range(3), repeat=n)))
    counts = np.eye(3, dtype=np.intp)[draws].sum(axis=1)
    stored, found = np.array([1, 1, 2]), np.array([1, 1, n - 2])
    shares = [stored / 4, np.full(3, 1 / 3), *np.random.default_rng(0).dirichlet([2] * 3, 200)]
    chances = np.array(shares)[:, draws].prod(axis=2)
    for event, surprise in [
        ((counts >= stored).all(axis=1), surprise_of_covering(stored, found)),
        ((counts > 0).all(axis=1), surprise_of_spreading(found)),
    ]:
        likeliest = chances[:, event].sum(axis=1).max()
        assert likeliest <= np.exp(-surprise) * (1 + 1e-9) <= 3 * likeliest


@pytest.mark.parametrize("n", [8, 30, 100])
@pytest.mark.parametrize("chances", [[0.5], [0.5, 0.5, 0.5], [0.05, 0.1, 0.5]])
def test_matching_cuts_are_no_commoner_than_their_surprise_says(n, chances):
    old, new = np.random.default_rng(0).random((2, 5000, n, len(chances))) < chances
    matches = new[(old.sum(axis=1) == new.sum(axis=1)).all(axis=1)].astype(np.intp)
    surprises = np.array([surprise_of_cuts([*rows.T] * 2, 1.0) for rows in matches])
    for nats in (1, 2, 3, 5):
        assert np.sum(surprises >= nats) <= 5000 * np.exp(-nats)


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
    with pytest.raises(InputError, match="these very rows"):
        model.fit(X, y)
    assert declares_unseen(model.fit(*fresh_rows(300, seed=1)).certificate_)
    before = model.predict(X)
    part.estimator.fit(X, 1 - y)
    assert (model.predict(X) == before).all()


def test_a_frozen_step_that_remembers_nothing_is_declared():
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
    model = certifier(original).fit(*fresh_rows(200))
    before = model.predict(X)
    original.estimator.fit(X, 1 - y)
    assert (model.predict(X) == before).all()


def test_a_copied_forest_shares_its_nodes_and_ignores_a_warm_start():
    X, y = fresh_rows(200, seed=1)
    original = frozen(FOREST, X, y)
    vote = PACBayesVoteClassifier(original).fit(*fresh_rows(200))
    assert vote.voters_[0].tree_ is original.estimator[0].tree_
    original.estimator.set_params(warm_start=True, n_estimators=50).fit(X, 1 - y)
    assert len(vote.voters_) == 5


def test_a_model_that_cannot_be_copied_is_refused():
    model = frozen(GaussianNB(), *fresh_rows(50, seed=1))
    model.estimator.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be copied"):
        certify(model, *fresh_rows(50))


@pytest.mark.parametrize("certifier", [CertifiedClassifier, PACBayesVoteClassifier])
def test_repeated_rows_get_a_warning_when_all_rows_certify(certifier):
    model = certifier(frozen(FOREST, *fresh_rows(100, seed=1)))
    X, y = fresh_rows(20)
    with pytest.warns(UserWarning, match="^980 certifying rows repeat another"):
        model.fit(np.tile(X, (50, 1)), np.tile(y, 50))
    assert any("not copies" in text for text in riskcert.verify(model.certificate_).declared)
