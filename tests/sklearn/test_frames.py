"""What a frame's columns and index show of rows that belong together."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import riskcert
from riskcert.errors import InputError
from riskcert.sklearn import CertifiedClassifier

RNG = np.random.default_rng(3)
X, Y = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["u", "v"]), RNG.integers(0, 2, 300)
THRICE = np.arange(300) // 3
DAYS = pd.date_range("2021-03-01", periods=300)


def neighbour():
    return make_pipeline(
        make_column_transformer(("passthrough", ["u", "v"])), KNeighborsClassifier(1)
    )


@pytest.mark.parametrize(
    "frame",
    [
        X.assign(speaker=THRICE),
        X.set_index(pd.Index(THRICE % 4, name="device_id")),
        pl.DataFrame({"u": X.u.tolist(), "v": X.v.tolist(), "logged": DAYS.date.tolist()}),
        X.assign(opened=DAYS[::-1]),
        X.assign(Date=RNG.permutation(DAYS.strftime("%d/%m/%Y"))),
        X.set_index(DAYS.strftime("%Y-%m-%d")),
    ],
)
def test_shared_ids_and_dates_need_groups_or_a_declaration(frame):
    with pytest.raises(InputError, match=r"groups .* assume="):
        CertifiedClassifier(neighbour()).fit(frame, Y)
    assert CertifiedClassifier(neighbour()).fit(frame, Y, groups=THRICE).certificate_.n == 20
    assert CertifiedClassifier(neighbour(), assume="independent").fit(frame, Y).certificate_.n == 60


def test_ordinary_features_need_neither():
    features = {"born": RNG.permutation(DAYS), "school": THRICE % 2, "minutes_per_user": THRICE}
    frame = X.assign(customer_id=range(300), **features)
    assert CertifiedClassifier(neighbour()).fit(frame, Y).certificate_.n == 60


def test_an_id_of_its_own_does_not_hide_a_copy():
    copies, labels = X.iloc[THRICE].assign(record_id=range(300)), Y[THRICE]
    with pytest.raises(InputError, match="duplicates="):
        CertifiedClassifier(neighbour()).fit(copies, labels)
    model = CertifiedClassifier(neighbour(), duplicates="copies").fit(copies, labels)
    assert model.certificate_.n == 20
    riskcert.verify(model.certificate_, data=(copies, labels), model=model)


def test_prior_data_is_never_empty_and_is_compared_without_ids():
    seen = X.assign(id=range(300))
    model = CertifiedClassifier(FrozenEstimator(neighbour().fit(seen, Y)))
    with pytest.raises(InputError, match="prior_data has no rows"):
        model.fit(seen, Y, prior_data=(seen[:0], Y[:0]))
    with pytest.raises(InputError, match="also in prior_data"):
        model.fit(X.assign(id=range(300, 600)), Y, prior_data=(seen, Y))
