"""How often a certificate fails where the true risk is known. δ is large, so that faults show."""

import itertools

import numpy as np
import pytest
from estimators.worlds import coin_flips, noisy_world, within_delta
from scipy.stats import binom
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from riskcert.bounds.votes import out_of_bag_bets, out_of_bag_upper
from riskcert.sklearn import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesLinearClassifier,
    PACBayesVoteClassifier,
    certify_forest,
    hard_vote,
)

pytestmark = pytest.mark.filterwarnings("ignore:.* (equal a training row|repeat another)")

DELTA = 0.2
WORLDS = pytest.mark.parametrize(
    "world", [coin_flips(30), noisy_world(classes=3, features=30)], ids=["coin flips", "noisy"]
)


class OneFeature(ClassifierMixin, BaseEstimator):
    """Predicts by the sign of one column. On coin flips, many of these invite overfitting."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


@WORLDS
def test_a_search_with_costs_and_classes(world):
    classes, failures, unpaid = world.chances.shape[1], [], []
    costs = (1 - np.eye(classes)) * np.arange(1, classes + 1)
    grid = {"column": range(30)}
    for seed in range(40):
        model = CertifiedClassifier(OneFeature(), grid, DELTA, costs=costs, per_class=True)
        cost, error, *each = model.fit(*world.sample(500, seed)).certificate_.claims
        paid = (world.chances * costs[:, model.predict(world.points)].T).sum(axis=1).mean()
        failures.append(
            paid > cost.upper
            or world.risk(model.predict) > error.upper
            or any(world.class_risk(model.predict, int(c.subject)) > c.upper for c in each)
        )
        errors = round(error.empirical_risk * error.n)
        unpaid.append(binom.cdf(errors, error.n, world.risk(model.predict)) < DELTA)
    assert within_delta(failures, DELTA)
    if classes == 2:  # the control: the same winner, with no payment for the choice
        assert not within_delta(unpaid, DELTA)


def test_a_regressor():
    world, failures = noisy_world(), []
    for seed in range(60):
        model = CertifiedRegressor(Ridge(), delta=DELTA, loss_range=(0, 0.8), clip=True)
        predicted = model.fit(*world.sample(300, seed)).predict(world.points)
        losses = np.minimum(np.abs(predicted[:, None] - [0, 1]), 0.8)
        failures.append((world.chances * losses).sum(axis=1).mean() > model.certificate_.upper)
    assert within_delta(failures, DELTA)


@WORLDS
def test_a_learnt_vote(world):
    voters = [FrozenEstimator(OneFeature(column).fit(None, None)) for column in range(30)]
    failures = []
    for seed in range(40):
        model = PACBayesVoteClassifier(voters, delta=DELTA, random_state=seed)
        model.fit(*world.sample(150, seed))
        failures.append(world.risk(model.predict) > model.certificate_.upper)
    assert within_delta(failures, DELTA)


@WORLDS
@pytest.mark.parametrize(
    ("prior", "predictor"), [("learnt", "draw"), ("data-free", "draw"), ("data-free", "mean")]
)
def test_a_linear_classifier(world, prior, predictor):
    failures = []
    for seed in range(30):
        model = PACBayesLinearClassifier(
            prior=prior, predictor=predictor, delta=DELTA, random_state=seed
        )
        fixed, gibbs = model.fit(*world.sample(120, seed)).certificate_.claims
        draws = [world.risk(lambda X: model.predict_randomised(X, random_state=k)) for k in (0, 1)]  # noqa: B023
        failures.append(world.risk(model.predict) > fixed.upper or np.mean(draws) > gibbs.upper)
    assert within_delta(failures, DELTA)


@pytest.mark.parametrize(
    "world", [coin_flips(), noisy_world(noise=0.05, points=20_000)], ids=["coin flips", "noisy"]
)
def test_a_forest(world):
    failures = []
    for seed in range(25):
        X, y = world.sample(600, seed)
        forest = RandomForestClassifier(6, random_state=seed).fit(X, y)
        upper = certify_forest(forest, X, y, DELTA).upper
        failures.append(world.risk(lambda X: hard_vote(forest, X)) > upper)  # noqa: B023
    assert within_delta(failures, DELTA)


@pytest.mark.parametrize("delta", [0.05, 0.6])
def test_the_out_of_bag_mean_by_enumeration(delta):
    """Two voters with 12 and 20 rows of their own: the exact chance of failing, at any risks."""
    sizes, bets = np.array([12, 20]), out_of_bag_bets(12, delta)
    errors = np.array(list(itertools.product(range(13), range(21))))
    uppers = np.array(
        [out_of_bag_upper(rate=r, n=12, delta=delta, bets=bets) for r in (errors / sizes).mean(1)]
    )
    chances = [
        binom.pmf(errors, sizes, risks).prod(axis=1)[uppers < np.mean(risks)].sum()
        for risks in itertools.product(np.linspace(0, 1, 21), repeat=2)
    ]
    assert 0 < max(chances) <= delta
