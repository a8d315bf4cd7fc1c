import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import riskcert
from riskcert import InputError
from riskcert.bounds.votes import Moments, best_shift, vote_bounds
from riskcert.rules.out_of_bag import PairCounts, packed
from riskcert.sklearn import certify_forest, hard_vote, private
from tests.sklearn.worlds import fresh_rows

FORESTS = {
    "random forest": RandomForestClassifier(8, min_samples_leaf=3, random_state=0),
    "extra trees": ExtraTreesClassifier(8, bootstrap=True, max_samples=0.5, random_state=0),
    "bagging": BaggingClassifier(n_estimators=8, random_state=0),
    "patches": BaggingClassifier(
        n_estimators=8, max_features=3, bootstrap_features=True, random_state=0
    ),
}


class RedrawnForest(RandomForestClassifier):
    """Stands for forests, such as balanced ones, that draw their bags by label."""


@pytest.fixture(params=FORESTS)
def forest(request):
    return clone(FORESTS[request.param])


def skip_if_refused_for_nan(forest, X, y):
    if private.BEFORE_1_9:
        with pytest.raises(InputError, match="rows with NaN"):
            certify_forest(forest.fit(X, y), X, y)
        pytest.skip("rows with NaN are refused before scikit-learn 1.9")


def tree_predictions(forest, X):
    features = getattr(forest, "estimators_features_", itertools.repeat(slice(None)))
    pairs = zip(forest.estimators_, features, strict=False)
    return np.array([tree.predict(X[:, columns]) for tree, columns in pairs], dtype=int)


@pytest.mark.parametrize("form", ["dense", "sparse", "nan"])
def test_the_evidence_equals_a_loop_over_pairs(forest, form):
    X, y = fresh_rows(300, classes=3)
    if form == "nan":
        X[::7, 0] = np.nan
        skip_if_refused_for_nan(forest, X, y)
    X = sparse.csr_matrix(X) if form == "sparse" else X
    certificate = certify_forest(forest.fit(X, y), X, y)
    wrong = tree_predictions(forest, X) != y
    unseen = [~np.isin(np.arange(300), bag) for bag in forest.estimators_samples_]
    voters = list(zip(wrong, unseen, strict=True))
    pairs = [(a[u & v], b[u & v]) for (a, u), (b, v) in itertools.product(voters, repeat=2)]

    (proof,) = certificate.proofs
    assert proof.wrong.rate == pytest.approx(np.mean([a[u].mean() for a, u in voters]))
    assert proof.right.rate == pytest.approx(1 - proof.wrong.rate)
    assert proof.both_wrong.rate == pytest.approx(np.mean([np.mean(a & b) for a, b in pairs]))
    # With three classes, two wrong trees may disagree; they still count as alike.
    assert proof.alike.rate == pytest.approx(np.mean([np.mean(a == b) for a, b in pairs]))
    assert proof.wrong.n == min(map(sum, unseen))
    assert proof.alike.n == min(len(a) for a, _ in pairs)
    assert certificate.upper == min(claim.upper for claim in certificate.claims)
    assert {claim.bound for claim in certificate.claims} == set(proof.bounds)
    riskcert.verify(certificate)


def test_pair_counts_cross_their_blocks():
    rng = np.random.default_rng(0)
    left_out = rng.random((66, 66_000)) < np.linspace(0.3, 1, 66)[:, None]
    wrong = left_out & (rng.random(left_out.shape) < 0.2)
    counts = PairCounts.of(*(np.array(list(map(packed, each))) for each in (left_out, wrong)))
    left_out, wrong = left_out.astype(np.float32), wrong.astype(np.float32)
    assert np.array_equal(counts, [left_out @ left_out.T, wrong @ wrong.T, wrong @ left_out.T])


def test_the_bounds_hold_for_every_law_of_the_wrong_share():
    rng, shares = np.random.default_rng(0), np.linspace(0, 1, 11)
    for _ in range(300):
        law = rng.dirichlet(np.geomspace(rng.uniform(0.1, 9), 0.05, 11))
        wrong, tandem = Fraction(law @ shares), Fraction(law @ shares**2)
        exact = Moments(wrong, wrong, tandem, 2 * (wrong - tandem))
        bounds = vote_bounds(exact, best_shift(exact))
        assert min(bounds.values()) >= law[shares >= 0.5].sum() - 1e-12
        if wrong < 0.5:
            assert bounds["chebyshev-cantelli"] == pytest.approx(bounds["c-bound"])
        room = [Fraction(each) for each in rng.uniform(0, 0.03, 4) * [1, -1, 1, -1]]
        loose = Moments(*(max(a + b, Fraction(0)) for a, b in zip(exact, room, strict=True)))
        widened = vote_bounds(loose, best_shift(loose))
        assert all(widened[name] >= bounds[name] - 1e-12 for name in bounds)


def test_a_tree_ignores_its_out_of_bag_rows_even_a_new_class_or_nan(forest):
    X, y = fresh_rows(200)
    before = tree_predictions(forest.fit(X, y), X)[0]
    unseen = np.setdiff1d(np.arange(200), forest.estimators_samples_[0])
    changed_X, changed_y = X.copy(), y.copy()
    changed_X[unseen] *= 100
    changed_X[unseen[::2], :2], changed_y[unseen[::3]] = np.nan, 2
    skip_if_refused_for_nan(forest, changed_X, changed_y)
    assert (tree_predictions(forest.fit(changed_X, changed_y), X)[0] == before).all()


def test_the_certified_predictor_is_the_hard_vote(forest):
    X, y = fresh_rows(300, classes=3)
    names, frame = np.array(["ant", "bee", "cat"]), pd.DataFrame(X, columns=list("abcd"))
    certificate = certify_forest(forest.fit(frame, names[y]), frame, names[y])
    assert certificate.predictor.kind == "vote"
    assert "hard vote" in str(certificate)
    counts = np.eye(3)[tree_predictions(forest, X)].sum(axis=0)
    assert (hard_vote(forest, frame) == names[counts.argmax(axis=1)]).all()


def test_other_rows_are_refused(forest):
    X, y = fresh_rows(200)
    forest.fit(X, y)
    swapped = np.r_[1, 0, 2:200]
    others = [
        (X[::-1], y[::-1]),
        (X[swapped], y[swapped]),
        (X[1:], y[1:]),
        (X, 1 - y),
        (X, y + 1),
        (X + 0.5, y),
        fresh_rows(200, seed=1),
    ]
    for rows in others:
        with pytest.raises(InputError, match="not the forest's training rows"):
            certify_forest(forest, *rows)


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (GradientBoostingClassifier(n_estimators=2, subsample=0.5), "boosting"),
        (AdaBoostClassifier(n_estimators=2), "boosting"),
        (RandomForestRegressor(2), "not RandomForestRegressor"),
        (RedrawnForest(2), "not RedrawnForest"),
        (make_pipeline(StandardScaler(), RandomForestClassifier(2)), "Pipeline"),
        (ExtraTreesClassifier(2), "bootstrap"),
        (RandomForestClassifier(2, warm_start=True), "warm_start"),
        (RandomForestClassifier(2, class_weight="balanced"), "weights"),
        (RandomForestClassifier(2, class_weight="balanced_subsample"), "weights"),
        (RandomForestClassifier(2, monotonic_cst=[1, 0, 0, 0]), "monotonic"),
        (BaggingClassifier(DecisionTreeClassifier(class_weight="balanced"), 2), "weights"),
        (BaggingClassifier(SVC(), 2), "plain trees"),
        (BaggingClassifier(AdaBoostClassifier(n_estimators=2), 2), "plain trees"),
    ],
)
def test_what_voids_the_bound_is_refused(estimator, reason):
    X, y = fresh_rows(60)
    with pytest.raises(InputError, match=reason):
        certify_forest(estimator.fit(X, y), X, y)


def test_histories_that_the_settings_hide_are_refused(forest):
    X, y = fresh_rows(100)
    with pytest.raises(InputError, match="not fitted"):
        certify_forest(forest, X, y)
    for weights in (1 + y, 1 + y / 1e6):
        with pytest.raises(InputError, match="weights"):
            certify_forest(clone(forest).fit(X, y, sample_weight=weights), X, y)
    forest.fit(X[::-1], y[::-1]).set_params(warm_start=True, n_estimators=12).fit(X, y)
    with pytest.raises(InputError, match="does not reproduce"):
        certify_forest(forest.set_params(warm_start=False), X, y)
    forest.fit(X, y).estimators_.pop()
    with pytest.raises(InputError, match="lost trees"):
        certify_forest(forest, X, y)


@pytest.mark.parametrize("n", [1, 6])
def test_a_pair_with_no_common_row_is_vacuous_with_the_reason(n):
    X, y = fresh_rows(n)
    certificate = certify_forest(RandomForestClassifier(20, random_state=0).fit(X, y), X, y)
    tandem = next(claim for claim in certificate.claims if claim.bound == "tandem")
    assert (tandem.upper, tandem.n) == (1, 0)
    assert "no out-of-bag row" in tandem.vacuous_reason
    riskcert.verify(certificate)
