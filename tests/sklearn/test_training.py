"""How the inner estimator is trained: early stopping, fit parameters and random searches."""

import numpy as np
import pytest
import sklearn
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcert
from riskcert import InputError
from riskcert.sklearn import CertifiedClassifier
from tests.sklearn.worlds import fresh_rows

X, y = fresh_rows(600)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, eval_set=None, tag=None):
        self.classes_, self.X_, self.eval_set_, self.tag_ = np.unique(y), X, eval_set, tag
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), dtype=int)]


@pytest.mark.parametrize("routing", [False, True])
def test_validation_rows_are_whole_groups_of_the_training_part_and_are_transformed(routing):
    numbered, groups = np.arange(600.0)[:, None], np.arange(600) // 3
    with sklearn.config_context(enable_metadata_routing=routing):
        spy = Spy().set_fit_request(tag=True) if routing else Spy()
        model = CertifiedClassifier(make_pipeline(StandardScaler(), spy), validation_size=0.25)
        model.fit(numbered, y, groups=groups, **{"tag" if routing else "spy__tag": groups})
    scaler, spy = model.estimator_
    fitted, watched = (
        scaler.inverse_transform(each).ravel().round().astype(int)
        for each in (spy.X_, spy.eval_set_[0][0])
    )
    parts = [set(groups[rows]) for rows in (fitted, watched, model.certifying_rows_)]
    assert [*map(len, parts), len(set.union(*parts))] == [120, 40, 40, 200]
    assert scaler.n_samples_seen_ == 360
    assert (spy.tag_ == groups[fitted]).all()
    assert (spy.eval_set_[0][1] == y[watched]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("how", ["xgboost", "lightgbm", "callbacks", "histogram"])
def test_boosters_stop_early(how):
    lightgbm, xgboost = map(pytest.importorskip, ["lightgbm", "xgboost"])
    many, params = {"n_estimators": 400, "learning_rate": 0.5, "n_jobs": 1}, {}
    if how == "xgboost":
        booster, params = xgboost.XGBClassifier(**many, early_stopping_rounds=3), {"verbose": False}
    elif how == "histogram":
        booster = HistGradientBoostingClassifier(learning_rate=0.5, early_stopping=True)
    elif how == "lightgbm":
        booster = lightgbm.LGBMClassifier(**many, verbose=-1, early_stopping_round=3)
    else:
        booster = lightgbm.LGBMClassifier(**many, verbose=-1)
        params = {"callbacks": [lightgbm.early_stopping(3, verbose=False)]}
    labels, size = np.array(["no", "yes"])[y], 0.2 if how == "histogram" else None
    model = CertifiedClassifier(booster, validation_size=size).fit(X, labels, **params)
    names = ("best_iteration", "best_iteration_", "n_iter_")
    assert (
        0 < next(getattr(model.estimator_, n) for n in names if hasattr(model.estimator_, n)) < 60
    )
    assert (
        riskcert.verify(model.certificate_, data=(X, labels), model=model).certificate.upper < 0.3
    )


def test_routed_weights_reach_the_training_rows_alone():
    weights = np.where(y == 1, 20.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight=True)
        model = CertifiedClassifier(inner).fit(X, y, sample_weight=weights)
        with pytest.raises(InputError, match="not explicitly set as requested"):
            CertifiedClassifier(LogisticRegression()).fit(X, y, sample_weight=weights)
    rows = model.certifying_rows_
    training = (np.delete(each, rows, axis=0) for each in (X, y, weights))
    assert model.estimator_.coef_ == pytest.approx(LogisticRegression().fit(*training).coef_)
    assert model.certificate_.empirical_risk == pytest.approx(1 - model.score(X[rows], y[rows]))
    assert "do not weight those rows" in str(model.certificate_.assumptions)


def test_groups_are_routed_in_and_on():
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(LogisticRegression(), {"C": [1, 9]}, cv=GroupKFold(2))
        params = {"groups": np.arange(600) // 3}
        model = CertifiedClassifier(search)
        found = cross_validate(model, X, y, cv=GroupKFold(2), params=params, return_estimator=True)
    assert [each.certificate_.n for each in found["estimator"]] == [20, 20]


def test_a_random_search_is_seeded_and_pays_for_each_setting():
    model = CertifiedClassifier(LogisticRegression(), {"C": loguniform(1e-3, 10)}, n_iter=5)
    first = model.fit(X, y).certificate_
    assert first.kl == pytest.approx(np.log(5))
    assert model.fit(X, y).certificate_ == first
    with pytest.raises(InputError, match="distributions with n_iter"):
        model.set_params(n_iter=None).fit(X, y)


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (CertifiedClassifier(Spy()), {"eval_set": [(X, y)]}, "set validation_size"),
        (CertifiedClassifier(Spy(), validation_size=2), {}, "between 0 and 1"),
        (CertifiedClassifier(LogisticRegression(), validation_size=0.2), {}, "no validation rows"),
        (CertifiedClassifier(FrozenEstimator(Spy().fit(X, y))), {"tag": 1}, "not fitted again"),
    ],
)
def test_what_cannot_be_passed_on_is_refused(model, params, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, y, **params)
