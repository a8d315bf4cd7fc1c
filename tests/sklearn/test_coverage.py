"""How often a certificate fails where the true risk is known. δ is large, so that faults show."""

import itertools
from functools import partial

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from riskcert.bounds.votes import out_of_bag_upper
from riskcert.chance import shuffled_positions
from riskcert.evidence.rows import splitting
from riskcert.rules.grids import out_of_bag_bets
from riskcert.sklearn import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesLinearClassifier,
    PACBayesVoteClassifier,
    certify_forest,
    hard_vote,
    private,
)
from riskcert.sklearn import sample as sklearn_sample
from riskcert.sklearn.linear import classifier as linear
from riskcert.sklearn.linear import training as linear_training
from riskcert.sklearn.vote import classifier as vote
from riskcert.sklearn.vote import weights as vote_weights
from tests.sklearn.worlds import coin_flips, noisy_world, within_delta

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DELTA = 0.2
# The worlds have few enough points for draws to repeat.
IID = {"duplicates": "independent"}
# With more features than rows, a posterior can learn the sample by heart.
WORLDS = pytest.mark.parametrize(
    "world", [coin_flips(200), noisy_world(3, 0.5, 200)], ids=["coin flips", "noisy"]
)


def overfit(monkeypatch, training):
    """Make errors dear in training. The bound holds for any posterior, by its divergence alone."""
    errors = training.smooth_errors
    monkeypatch.setattr(
        training, "smooth_errors", lambda *a, **k: tuple(30 * each for each in errors(*a, **k))
    )


def delete(monkeypatch, module, *divergences):
    for name in divergences:
        monkeypatch.setattr(module, name, lambda *_, **__: 0.0)


class OneFeature(ClassifierMixin, BaseEstimator):
    """Predicts by the sign of one column. On coin flips, many of these invite overfitting."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


class Lookup(RegressorMixin, BaseEstimator):
    """Knows its training rows by heart."""

    def fit(self, X, y):
        self.targets_ = dict(zip(X[:, 0], y, strict=True))
        return self

    def predict(self, X):
        return np.array([self.targets_.get(x, 0.5) for x in X[:, 0]])


@pytest.mark.parametrize("world", [coin_flips(30), noisy_world(3, 0.9, 30)], ids=["two", "three"])
def test_a_search_with_costs_and_classes(world):
    classes, failures, unpaid = world.chances.shape[1], [], []
    costs = (1 - np.eye(classes)) * np.arange(1, classes + 1)
    grid = {"column": range(30)}
    for seed in range(40):
        model = CertifiedClassifier(OneFeature(), grid, DELTA, costs=costs, per_class=True, **IID)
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
    assert not within_delta(unpaid, DELTA)  # the same winner, with no payment for the choice


def test_a_regressor():
    world = noisy_world()

    def failures(estimator, trials):
        for seed in range(trials):
            X, y = world.sample(300, seed)
            model = CertifiedRegressor(
                estimator(X, y), delta=DELTA, loss_range=(0, 0.8), clip=True, **IID
            )
            predicted = model.fit(X, y, prior_data="none").predict(world.points)
            losses = np.minimum(np.abs(predicted[:, None] - [0, 1]), 0.8)
            yield (world.chances * losses).sum(axis=1).mean() > model.certificate_.upper

    assert within_delta([*failures(lambda X, y: Ridge(), 60)], DELTA)
    # The control: a model that has seen the certifying rows.
    seen = [*failures(lambda X, y: FrozenEstimator(Lookup().fit(X, y)), 8)]
    assert not within_delta(seen, DELTA)


@WORLDS
def test_a_learnt_vote(world, monkeypatch):
    voters = [FrozenEstimator(OneFeature(column).fit(None, None)) for column in range(100)]

    def holds(trials):
        failures = []
        for seed in range(trials):
            model = PACBayesVoteClassifier(voters, delta=DELTA, random_state=seed, **IID)
            model.fit(*world.sample(100, seed), prior_data="none")
            failures.append(world.risk(model.predict) > model.certificate_.upper)
        return within_delta(failures, DELTA)

    assert holds(15)
    overfit(monkeypatch, vote_weights)
    assert holds(8)
    delete(monkeypatch, vote, "gaussian_log_ratio")
    assert not holds(8)


@WORLDS
@pytest.mark.parametrize(
    ("prior", "predictor"), [("learnt", "draw"), ("data-free", "draw"), ("data-free", "mean")]
)
def test_a_linear_classifier(world, prior, predictor, monkeypatch):
    def holds(trials):
        """For the fixed classifier and for the randomised one."""
        failures = []
        for seed in range(trials):
            model = PACBayesLinearClassifier(
                prior=prior,
                predictor=predictor,
                delta=DELTA,
                random_state=seed,
                test_size=0.5,
                **IID,
            )
            fixed, gibbs = model.fit(*world.sample(120, seed)).certificate_.claims[:2]
            risks = map(
                world.risk, (model.predict, partial(model.predict_randomised, random_state=0))
            )
            failures.append(np.greater([*risks], [fixed.upper, gibbs.upper]))
        return [within_delta(each, DELTA) for each in np.transpose(failures)]

    assert all(holds(20))
    overfit(monkeypatch, linear_training)
    assert all(holds(8))
    delete(monkeypatch, linear, "gaussian_log_ratio", "kl_gaussian")
    assert not any(holds(8))


def test_a_constant_seed_does_not_fix_the_draw(monkeypatch):
    """Two classes lie along the very noise that a constant seed would add to the weights."""
    noise = np.random.default_rng(0).standard_normal((2, 61))
    axis = (noise[0] - noise[1])[:-1] / np.linalg.norm((noise[0] - noise[1])[:-1])

    def sample(n, seed):
        rng = np.random.default_rng([2, seed])
        y = rng.integers(2, size=n)
        return rng.standard_normal((n, 60)) + np.outer(2 * y - 1, axis), y

    def holds(trials):
        failures = []
        for seed in range(trials):
            model = PACBayesLinearClassifier(prior="data-free", delta=DELTA, random_state=0)
            upper = model.fit(*sample(2000, seed)).certificate_.upper
            (coef,), (intercept,) = model.coef_, model.intercept_
            leads = (coef @ axis + np.array([intercept, -intercept])) / np.linalg.norm(coef)
            failures.append(norm.cdf(-leads).mean() > upper)
        return within_delta(failures, DELTA)

    assert holds(20)
    monkeypatch.setattr(sklearn_sample, "gaussian_draw", lambda mean, *_: mean + noise)
    assert not holds(8)


@pytest.mark.parametrize("features", ["random", "constant"])
def test_a_constant_seed_does_not_fix_the_split_of_sorted_rows(features, monkeypatch):
    """A constant model has the risk 0.31, and its errors are the last rows."""
    seed = min(range(20), key=lambda seed: np.sum(shuffled_positions(200, seed)[160:] >= 138))
    always = DummyClassifier(strategy="constant", constant=0)
    model, rng = CertifiedClassifier(always, random_state=seed, **IID), np.random.default_rng(0)

    def holds(trials):
        failures = []
        for _ in range(trials):
            X, y = rng.random((200, 1)) * (features == "random"), np.sort(rng.random(200) < 0.31)
            failures.append(model.fit(X, y).certificate_.upper < 0.31)
        return within_delta(failures, 0.05)

    assert holds(100)
    monkeypatch.setattr(splitting, "sorted_by_label", lambda labels: False)
    assert not holds(40)


@pytest.mark.parametrize(
    "world", [coin_flips(), noisy_world(noise=0.3, points=20_000)], ids=["coin flips", "noisy"]
)
def test_a_forest(world, monkeypatch):
    def holds(trials):
        failures = []
        for seed in range(trials):
            X, y = world.sample(600, seed)
            forest = RandomForestClassifier(6, random_state=seed).fit(X, y)
            upper = certify_forest(forest, X, y, DELTA, **IID).upper
            failures.append(world.risk(partial(hard_vote, forest)) > upper)
        return within_delta(failures, DELTA)

    assert holds(25)
    # The control: each tree is scored on the rows that it grew on.
    bags = private.bags_of
    monkeypatch.setattr(private, "bags_of", lambda *given: (1 * (b == 0) for b in bags(*given)))
    monkeypatch.setattr("riskcert.sklearn.forest._grew_on", lambda *_: True)
    assert not holds(8)


@pytest.mark.parametrize("delta", [0.05, 0.45])
def test_the_out_of_bag_mean_by_enumeration(delta):
    """Two voters with 12 and 20 rows of their own: the exact chance of failing, at any risks."""
    sizes = np.array([12, 20])
    errors = np.array(list(itertools.product(range(13), range(21))))

    def worst(n):
        bound = partial(out_of_bag_upper, n=n, delta=delta, bets=out_of_bag_bets(n, delta))
        uppers = np.array([bound(rate=rate) for rate in (errors / sizes).mean(axis=1)])
        return max(
            binom.pmf(errors, sizes, risks).prod(axis=1)[uppers < np.mean(risks)].sum()
            for risks in itertools.product(np.linspace(0, 1, 21), repeat=2)
        )

    # The control counts far more rows than either voter left out.
    assert 0 < worst(12) <= delta < worst(400)
