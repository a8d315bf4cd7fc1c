"""verify(certificate, data=, model=): this model and these rows, and no others."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import riskcert
from riskcert import InputError, VerificationError
from riskcert.sklearn import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesLinearClassifier,
    PACBayesVoteClassifier,
    certify_forest,
)
from riskcert.sklearn.description import described
from tests.sklearn.worlds import fresh_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, y = fresh_rows(400)
MODELS = {
    "grid": CertifiedClassifier(SVC(), {"C": [0.1, 1]}, metrics=["f1", "auc"], per_class=True),
    "costs": CertifiedClassifier(GaussianNB(), costs=[[0, 1], [4, 0]], two_sided=True),
    "regressor": CertifiedRegressor(Ridge(), loss_range=(0, 0.5), clip=True),
    "vote": PACBayesVoteClassifier(RandomForestClassifier(5)),
    "linear": PACBayesLinearClassifier(),
    "draw": PACBayesLinearClassifier(prior="data-free"),
    "mean": PACBayesLinearClassifier(prior="data-free", predictor="mean"),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_saved_model_verifies_and_another_model_or_other_rows_do_not(name, tmp_path):
    model = clone(MODELS[name]).fit(X.tolist() if name == "linear" else X, y)
    model.certificate_.save(path := tmp_path / "certificate.json")
    result = riskcert.verify(path, data=(X, y), model=pickle.loads(pickle.dumps(model)))
    assert "running the model" in result.recomputed[-1]
    assert not any("integer summaries" in text for text in result.declared)
    other = clone(model).fit(X, np.roll(y, 1))
    for rows, given, message in [
        ((X, y), other, "model's hash"),
        ((X[::-1], y[::-1]), model, "another order"),
        ((X[1:], y[1:]), model, "data's hash"),
        ((X + 1e-9, y), model, "data's hash"),
        ((X, np.roll(y, 1)), model, "data's hash"),
    ]:
        with pytest.raises(VerificationError, match=message):
            riskcert.verify(path, data=rows, model=given)


@pytest.mark.parametrize("name", MODELS)
def test_evidence_from_other_losses_is_found_by_the_recount(name):
    model = clone(MODELS[name]).fit(X, y)
    honest, flattering = model.certificate_, clone(model).fit(X, X[:, 0] < X[:, 1]).certificate_
    named = {"data_hash": honest.data_hash, "model_hash": honest.model_hash}
    kept = tuple(each for each in flattering.premises if each.code != "model-settings")
    listed = tuple(each for each in flattering.assumptions if "Its hash covers" not in each.text)
    forged = replace(flattering, **named, premises=kept, assumptions=listed)
    riskcert.verify(forged)
    with pytest.raises(VerificationError, match="give"):
        riskcert.verify(forged, data=(X, y), model=model)


def test_equal_predictions_do_not_pass_for_the_same_model():
    first, second = (
        CertifiedClassifier(make_pipeline(StandardScaler(), SVC(C=c))).fit(X, y) for c in (2, 2.001)
    )
    assert first.certificate_.model_hash == second.certificate_.model_hash
    assert "SVC(C=2, random_state=0)" in str(first.certificate_.assumptions)
    riskcert.verify(first.certificate_, data=(pd.DataFrame(X), y), model=first.estimator_)
    with pytest.raises(VerificationError, match=r"C=2\.001"):
        riskcert.verify(first.certificate_, data=(X, y), model=second)


class Remote(GaussianNB):
    def __init__(self, token=None, login=None, step=None, extra=None, n_jobs=1):
        super().__init__()
        self.token, self.login, self.step, self.extra = token, login, step, extra
        self.n_jobs = n_jobs


def test_a_description_holds_numbers_names_and_the_option_words_of_libraries():
    step = make_pipeline(FunctionTransformer(fresh_rows), SVC(kernel="poly", class_weight={0: 2}))
    assert described(FrozenEstimator(Remote(1234, "hunter2", step, n_jobs=4))) == (
        "Remote(login=<str>, step=Pipeline(steps=[('functiontransformer', "
        "FunctionTransformer(func=<fresh_rows>)), ('svc', SVC(class_weight={0: 2}, "
        "kernel='poly'))]), token=<hidden>)"
    )


@pytest.mark.parametrize(
    "secret",
    [
        "hunter2",
        "You are hunter2. Answer briefly.",
        Path("/home/hunter2"),
        {"headers": {"hunter2": "Bearer hunter2"}},
        [("user", "hunter2")],
        b"hunter2",
        partial(print, "hunter2"),
        np.array(["hunter2"]),
        FunctionTransformer(kw_args={"dsn": "hunter2"}),
        CountVectorizer(vocabulary=["hunter2"], token_pattern="/home/hunter2"),
    ],
)
def test_no_setting_carries_text_into_a_certificate(secret):
    grid = {"remote__login": [secret, None]}
    model = CertifiedClassifier(make_pipeline(Remote(extra=secret)), grid).fit(X, y)
    assert "hunter2" not in model.certificate_.to_json()
    riskcert.verify(model.certificate_, data=(X, y), model=model)


def test_a_clipped_loss_says_how_many_rows_reached_the_cap():
    model = clone(MODELS["regressor"]).fit(X, y)
    rows = model.certifying_rows_
    count = np.sum(np.abs(model.predict(X[rows]) - y[rows]) >= 0.5)
    assert count > 0
    assert f"{count} of the 80 rows reached the cap of 0.5" in str(model.certificate_.assumptions)


def test_a_frozen_model_sorted_rows_and_a_forest():
    fitted = GaussianNB().fit(*fresh_rows(50, seed=1))
    certificate = (
        CertifiedClassifier(FrozenEstimator(fitted)).fit(X, y, prior_data="none").certificate_
    )
    riskcert.verify(certificate, data=(X, y), model=fitted)
    for seed in (None, 3):
        model = CertifiedClassifier(GaussianNB(), random_state=seed).fit(X, np.sort(y))
        assert ("order" in model.certificate_.seeds) == (seed is None)
        assert not riskcert.verify(
            model.certificate_, data=(X, np.sort(y)), model=model
        ).certificate.warnings
    forest, other = (RandomForestClassifier(5, random_state=s).fit(X, y) for s in (0, 1))
    certificate = certify_forest(forest, X, y)
    riskcert.verify(certificate, data=(X, y), model=forest)
    for rows, given in [((X, y), other), ((X, 1 - y), forest)]:
        with pytest.raises(VerificationError):
            riskcert.verify(certificate, data=rows, model=given)


def test_other_groups_do_not_verify():
    groups = np.arange(400) // 2
    model = CertifiedClassifier(GaussianNB()).fit(X, y, groups=groups)
    with pytest.raises(VerificationError, match="data's hash"):
        riskcert.verify(model.certificate_, data=(X, y, np.roll(groups, 1)), model=model)
    with pytest.raises(InputError, match=r"\(X, y, groups\)"):
        riskcert.verify(model.certificate_, data=(X, y), model=model)


def test_a_wrong_call_is_told_what_to_give():
    model = clone(MODELS["regressor"]).fit(X, y)
    for certificate, given, message in [
        (model.certificate_, {"model": model}, "Give both"),
        (model.certificate_, {"data": (X, y)}, "give its model"),
        (model.certificate_, {"data": X, "model": model}, r"data=\(X, y\)"),
        (model.certificate_, {"data": (X, y), "model": "model.pkl"}, "fitted estimator"),
        (model.certificate_, {"data": (X, y), "model": clone(model)}, "not fitted"),
        (model.certificate_, {"data": (X, y), "model": model.estimator_}, "not the one inside"),
        (riskcert.certify(y), {"data": (X, y), "model": model}, "Leave out model"),
    ]:
        with pytest.raises(InputError, match=message):
            riskcert.verify(certificate, **given)
