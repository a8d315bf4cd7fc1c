"""A frozen model's own rows, given as prior_data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcert
from riskcert import InputError
from riskcert.sklearn import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    PACBayesLinearClassifier,
    PACBayesVoteClassifier,
)
from tests.sklearn.worlds import fresh_rows

X, y = fresh_rows(300)
NEW = fresh_rows(300, seed=1)
FROZEN = FrozenEstimator(LogisticRegression().fit(X, y))


@pytest.mark.parametrize(
    "model",
    [
        CertifiedClassifier(FROZEN),
        CertifiedRegressor(FrozenEstimator(Ridge().fit(X, y)), loss_range=(0, 9)),
        CertifiedClassifier(FROZEN, duplicates="independent"),
        CertifiedThresholdClassifier(FROZEN, max_risk=0.4),
        PACBayesVoteClassifier([FROZEN], random_state=0),
        PACBayesLinearClassifier(
            transformer=FrozenEstimator(StandardScaler().fit(X)), random_state=0
        ),
    ],
)
def test_its_own_rows_are_refused_and_so_is_silence(model):
    with pytest.raises(
        InputError, match="300 of the 300 rows to certify on are also in prior_data"
    ):
        model.fit(X, y, prior_data=(X, y))
    with pytest.raises(InputError, match="as prior_data"):
        model.fit(*NEW)
    assert model.fit(*NEW, prior_data="none").certificate_.warnings == ()
    certificate = model.fit(*NEW, prior_data=(X, y)).certificate_
    assert certificate.warnings == ()
    assert "saw only the 300 rows" in str(certificate.assumptions)


@pytest.mark.parametrize(
    "seen",
    [
        (X.astype(np.float32), y),
        (X.tolist(), 1 - y),
        (sparse.csr_array(X), None),
        (pl.DataFrame(X), y.tolist()),
        (np.vstack([X[:100], NEW[0]]), None),
    ],
)
def test_another_form_or_a_part_hides_nothing(seen):
    with pytest.raises(InputError, match="also in prior_data"):
        CertifiedClassifier(FROZEN).fit(X, y, prior_data=seen)


def test_columns_are_matched_by_name_and_texts_by_their_words():
    frame = pd.DataFrame(X, columns=list("abcd"))
    texts = [f"row{row} word{label}" for row, label in enumerate(y)]
    words = make_pipeline(CountVectorizer(), LogisticRegression())
    for inner, rows, seen in [
        (LogisticRegression(), frame, frame[list("dcba")]),
        (words, texts, pd.Series(texts)),
    ]:
        with pytest.raises(InputError, match="also in prior_data"):
            CertifiedClassifier(FrozenEstimator(inner.fit(rows, y))).fit(
                rows, y, prior_data=(seen, y)
            )


def test_groups_need_the_groups_that_were_seen_and_one_shared_patient_is_refused():
    model, ids = CertifiedClassifier(FROZEN), np.arange(300) // 3
    for groups, seen, message in [
        (ids + 99, (X, y, ids.astype(str)), "1 groups are also in"),
        (ids + 100, (X, y), r"Give prior_data=\(X, y, groups\)"),
        (None, (X, y, ids), "Give both"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(*NEW, groups=groups, prior_data=seen)
    assert model.fit(*NEW, groups=ids + 100, prior_data=(X, y, ids)).certificate_.n == 100


def test_a_few_rows_that_were_seen_count_as_errors_and_are_replayed():
    rows = np.vstack([NEW[0][4:], X[:4]]), np.append(NEW[1][4:], y[:4])
    with pytest.warns(UserWarning, match="^4 of the 300 certifying rows"):
        model = CertifiedClassifier(FROZEN).fit(*rows, prior_data=(X.astype(np.float32), y))
    errors = np.sum(FROZEN.predict(NEW[0][4:]) != NEW[1][4:])
    assert model.certificate_.empirical_risk == pytest.approx((errors + 4) / 300)
    riskcert.verify(model.certificate_, data=rows, model=model)
    with pytest.raises(InputError, match="not the one inside"):
        riskcert.verify(model.certificate_, data=rows, model=FROZEN)


@pytest.mark.parametrize(
    ("seen", "message"),
    [
        (X, "is a ndarray"),
        ("no", "is a str"),
        ((X[:, :2], y), "same form"),
        ((X, y[:9]), "9 labels"),
    ],
)
def test_rows_that_cannot_be_compared_are_refused(seen, message):
    with pytest.raises(InputError, match=message):
        CertifiedClassifier(FROZEN).fit(*NEW, prior_data=seen)


def test_a_bare_booster_is_told_the_cause():
    lightgbm = pytest.importorskip("lightgbm")
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 2)
    with pytest.raises(InputError, match="holds a Booster"):
        CertifiedClassifier(FrozenEstimator(booster)).fit(*NEW)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "sklearn"])
def test_a_model_that_training_goes_on_from_is_treated_as_frozen(library, tmp_path):
    package = pytest.importorskip(library)
    if library == "xgboost":
        inner = package.XGBClassifier(n_estimators=2, n_jobs=1)
        inner.fit(X, y).save_model(tmp_path / "old.json")
        start = {"xgb_model": tmp_path / "old.json"}
    elif library == "lightgbm":
        inner = make_pipeline(package.LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1))
        start = {"lgbmclassifier__init_model": inner.fit(X, y)[0]}
    else:
        inner = SGDClassifier()
        start = {"coef_init": inner.fit(X, y).coef_}
    model = CertifiedClassifier(inner)
    with pytest.raises(InputError, match="also in prior_data"):
        model.fit(X, y, prior_data=(X, y), **start)
    with pytest.raises(InputError, match="starting models saw"):
        model.fit(X, y, **start)
    assert not model.fit(*NEW, prior_data=(X, y), **start).certificate_.warnings
