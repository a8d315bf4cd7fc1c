import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import riskcert
from riskcert.sklearn import CertifiedThresholdClassifier
from riskcert.sklearn.sample import SplitRows


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    return rng.normal(2 * y - 1)[:, None], np.array(["ham", "spam"])[y]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("target", [{"max_risk": 0.3}, {"min_recall": 0.3}])
def test_scikit_learn_checks(target):
    results = check_estimator(CertifiedThresholdClassifier(LogisticRegression(), **target))
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("inner", [GaussianNB(), LinearSVC()], ids=["probabilities", "margins"])
@pytest.mark.parametrize("positive", ["ham", "spam"])
def test_predict_is_what_was_certified(inner, positive):
    X, y = rows(3000)
    model = CertifiedThresholdClassifier(inner, min_precision=0.9, pos_label=positive).fit(X, y)
    kept, certificate = model.certifying_rows_, model.certificate_
    called = y[kept][model.predict(X[kept]) == positive]
    assert certificate.n == len(called) > 100
    assert certificate.empirical_risk == pytest.approx((called != positive).mean())
    grid = np.linspace(-8, 8, 4001)
    accepted = grid[model.accepts(grid[:, None])] * (1 if positive == "spam" else -1)
    assert norm.pdf(accepted - 1).sum() > 9 * norm.pdf(accepted + 1).sum()

    riskcert.verify(certificate, data=(X, y), model=model)
    model.threshold_ -= 0.1
    with pytest.raises(riskcert.VerificationError, match="another threshold"):
        riskcert.verify(certificate, data=(X, y), model=model)


def test_a_frozen_model_answers_where_it_is_sure_and_refuses_its_own_rows():
    seen, (X, y) = rows(200, seed=1), rows(1000)
    model = CertifiedThresholdClassifier(FrozenEstimator(GaussianNB().fit(*seen)), max_risk=0.1)
    answered = model.fit(X, y, prior_data=seen).accepts(X)
    assert 500 < model.certificate_.n == answered.sum() < 1000
    wrong = model.predict(X) != y
    assert model.certificate_.empirical_risk == pytest.approx(wrong[answered].mean())
    with pytest.raises(riskcert.InputError):
        model.fit(*seen, prior_data=seen)


def test_with_no_passing_threshold_it_warns_and_accepts_nothing():
    X, y = rows(200)
    with pytest.warns(UserWarning, match="No threshold passes.*estimate, not a claim"):
        model = CertifiedThresholdClassifier(GaussianNB(), max_risk=0.001).fit(X, y)
    assert not model.accepts(X).any()
    assert not riskcert.verify(model.certificate_, data=(X, y), model=model).certificate.gate.passed


@pytest.mark.filterwarnings("ignore")
def test_coin_flips_stored_by_label_seldom_pass_unless_the_model_saw_them(monkeypatch):
    def failure_floor(samples):
        rng, tree = np.random.default_rng(0), DecisionTreeClassifier()
        model = CertifiedThresholdClassifier(tree, 0.2, min_precision=0.5 + 1e-9, test_size=0.5)
        draws = ((rng.random((100, 1)), np.sort(rng.integers(2, size=100))) for _ in range(samples))
        passed = sum(model.fit(*draw).certificate_.gate.passed for draw in draws)
        return binomtest(passed, samples).proportion_ci(0.999).low

    assert failure_floor(60) <= 0.2
    monkeypatch.setattr(SplitRows, "take", lambda self, rows: (self.X, self.y))
    monkeypatch.setattr(SplitRows, "counted_cases", lambda self: [self.cases(np.arange(100))])
    assert failure_floor(10) > 0.2
