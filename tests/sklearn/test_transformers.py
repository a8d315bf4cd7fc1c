"""The `transformer` of the vote and of the linear classifier."""

from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomTreesEmbedding
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcert
from riskcert import InputError
from riskcert.sklearn import PACBayesLinearClassifier, PACBayesVoteClassifier
from tests.sklearn.worlds import fresh_rows


@pytest.fixture(params=["linear", "vote"])
def make(request):
    if request.param == "linear":
        return partial(PACBayesLinearClassifier, random_state=0)
    return partial(PACBayesVoteClassifier, RandomForestClassifier(15), random_state=0)


def test_selected_features_do_not_certify_coin_flips(make):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, 5000)), rng.integers(2, size=300)
    model = make(transformer=SelectKBest(k=100)).fit(X, y)
    training = np.setdiff1d(np.arange(300), model.certifying_rows_)
    alone = SelectKBest(k=100).fit(X[training], y[training])
    assert model.transformer_.scores_ == pytest.approx(alone.scores_)
    assert riskcert.verify(model.certificate_).certificate.upper > 0.5


def test_the_claim_describes_predict_on_raw_rows(make):
    X, y = fresh_rows(400)
    texts = np.array([f"word{label} row{row}" for row, label in enumerate(y)])
    in_place = make_pipeline(StandardScaler(copy=False), SelectKBest(k=2))
    for transformer, raw in [(TfidfVectorizer(), texts), (in_place, 5 * X + 20)]:
        given = raw.copy()
        model = make(transformer=transformer).fit(given, y)
        rows = model.certifying_rows_
        assert (given == raw).all()
        error = 1 - model.score(raw[rows], y[rows])
        assert model.certificate_.empirical_risk == pytest.approx(error)
        assert error < 0.3


def test_a_frozen_transformer_is_checked_declared_and_copied(make):
    X, y = fresh_rows(300)
    embedding = RandomTreesEmbedding(5, random_state=0).fit(X)
    model = make(transformer=FrozenEstimator(embedding))
    with pytest.raises(InputError, match="also in prior_data"):
        model.fit(X, y, prior_data=(X, None))
    before = model.fit(*fresh_rows(300, seed=1), prior_data=(X, None)).predict(X)
    assert any("frozen" in text for text in riskcert.verify(model.certificate_).declared)
    embedding.fit(X + 1)
    assert (model.predict(X) == before).all()


@pytest.mark.parametrize(
    "transformer", ["scale", StandardScaler, GaussianNB(), FrozenEstimator(StandardScaler())]
)
def test_unusable_transformers_are_refused(make, transformer):
    with pytest.raises(InputError, match=r"transformer is|fitted model"):
        make(transformer=transformer).fit(*fresh_rows(50), prior_data="none")


def test_the_data_free_prior_takes_only_a_frozen_transformer():
    X, y = fresh_rows(200)
    scaler = StandardScaler().fit(fresh_rows(50, seed=1)[0])
    make = partial(PACBayesLinearClassifier, prior="data-free", random_state=0)
    with pytest.raises(InputError, match="data-free prior"):
        make(transformer=scaler).fit(X, y)
    inside = make(transformer=FrozenEstimator(scaler)).fit(X, y, prior_data="none")
    assert (
        inside.certificate_.claims[1] == make().fit(scaler.transform(X), y).certificate_.claims[1]
    )


def test_frozen_voters_are_checked_behind_a_frozen_transformer():
    X, y = fresh_rows(200)
    pipeline = make_pipeline(SelectKBest(k=2), RandomForestClassifier(5, random_state=0)).fit(X, y)
    selector, forest = map(FrozenEstimator, pipeline)
    vote = PACBayesVoteClassifier(forest, transformer=selector)
    with pytest.raises(InputError, match="also in prior_data"):
        vote.fit(X, y, prior_data=(X, y))
    assert vote.fit(*fresh_rows(200, seed=1), prior_data=(X, y)).certificate_.n == 200
    with pytest.raises(InputError, match="transformer="):
        PACBayesVoteClassifier(pipeline).fit(X, y)
