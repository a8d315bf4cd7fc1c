"""A linear classifier with a Gaussian posterior, trained by minimising its own bound."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from riskcert.bounds import kl_gaussian
from riskcert.bounds.disintegrated import gaussian_log_ratio
from riskcert.bounds.linear_models import gibbs_risk_up
from riskcert.bounds.rounding import Array, ratio_up, share_of
from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise
from riskcert.errors import InputError
from riskcert.progress import progress_bar
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.rules.posterior import argue_mean_weights, argue_posterior
from riskcert.sklearn.checks import (
    Labels,
    as_input_error,
    checked_choice,
    checked_labels,
    class_positions,
    columns_for,
    record_features,
    refuse_fit_params,
)
from riskcert.sklearn.features import FeatureMap
from riskcert.sklearn.linear.training import (
    LabelledRows,
    LinearPrior,
    learn_posterior,
    learn_priors,
)
from riskcert.sklearn.models import follow_input_tags
from riskcert.sklearn.sample import Seeds, SplitRows
from riskcert.sklearn.transformers import (
    fit_transformer,
    needs_training,
    transformed,
    transformer_premises,
)

_ARRAYS = {"accept_sparse": "csr", "dtype": np.float64}
_FEWEST_NAMING_ROWS = 16


class PACBayesLinearClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A linear classifier for dense or sparse rows, such as a head on embeddings.

    The certificate has two claims. The first covers `predict`, and the second covers
    `predict_randomised`, the Gibbs classifier.

    This estimator must never follow a fitted step, in a Pipeline or by hand: that step has seen
    the certifying rows, and the certificate would be too low. Pass such steps as `transformer`.

    Args:
        transformer: A transformer, or a Pipeline of them, that makes the features. It is fitted on
            the rows set aside. With the data-free prior it must be in a `FrozenEstimator`.
        prior: "learnt" sets rows aside to whiten the features and centre the prior. "data-free"
            is Normal(0, I) on the features as given, and sets aside a few rows to name the classes.
        predictor: The weights that `predict` uses. "draw" is one draw from the posterior, with a
            bound close to the Gibbs bound. "mean" is the posterior's mean, with twice that bound.
        delta: The chance that the certificate is wrong.
        random_state: Seeds the split and the draw, and is declared fixed in advance. With None,
            the split has seed 0 and the draw comes from fresh entropy.
        test_size: The share of rows that certify under a learnt prior, and the least share under
            a data-free one.
        attempts: How many times you may fit on these rows, declared before the first.
        draw_seed: Repeats an earlier fit, from its `certificate_.seeds["draw"]`.
        progress: Show a bar on a terminal.

    Attributes:
        certificate_: The certificate.
        coef_, intercept_: The weights of `predict`, for reading. They act on the transformer's
            output. A class that the rows set aside lack is never predicted, and has an infinite
            intercept.
        transformer_: The fitted transformer, or None.
        certifying_rows_: The positions of the rows that the certificate counts.

    >>> from sklearn.datasets import load_breast_cancer
    >>> head = PACBayesLinearClassifier(random_state=0).fit(*load_breast_cancer(return_X_y=True))
    >>> [claim.predictor.kind for claim in head.certificate_.claims]
    ['fixed', 'randomised']
    """

    def __init__(
        self,
        *,
        transformer: Any = None,
        prior: str = "learnt",
        predictor: str = "draw",
        delta: float = 0.05,
        random_state: Any = None,
        test_size: float = 0.5,
        attempts: int = 1,
        draw_seed: int | None = None,
        progress: bool = True,
    ) -> None:
        self.transformer = transformer
        self.prior = prior
        self.predictor = predictor
        self.delta = delta
        self.random_state = random_state
        self.test_size = test_size
        self.attempts = attempts
        self.draw_seed = draw_seed
        self.progress = progress

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Learn the posterior and certify it. Row weights are refused."""
        refuse_fit_params(params)
        checked_choice("prior", self.prior, "learnt", "data-free")
        checked_choice("predictor", self.predictor, "draw", "mean")
        budget = Budget(self.delta, self.attempts)
        # One draw and the whole posterior are separate events. The mean shares the posterior's.
        delta = share_of(budget.available, 1, 2 if self.predictor == "draw" else 1)
        sample = self._sample(X, y)

        with progress_bar("Training", 1, show=self.progress) as advance:
            transformer, features, known, priors = self._priors(sample, delta)
            advance(0.5)
            X = _numbers(transformed(transformer, sample.X))[sample.certifying]
            y = sample.y[sample.certifying]
            rows = LabelledRows(features.directions(X), class_positions(known, y))
            trained = []
            for prior in priors:
                trained.append(_train(rows, prior, delta))
                advance(0.5 / len(priors))
        gibbs, prior, mean = min(trained, key=lambda each: each[0].claims[0].upper)
        weights = sample.draw(mean, 1.0) if self.predictor == "draw" else mean
        winners = (rows.directions @ weights.T).argmax(axis=1)
        error = ratio_up(int((winners != rows.labels).sum()), len(rows)) if len(rows) else 1.0
        if self.predictor == "draw":
            log_ratio = gaussian_log_ratio(weights, mean, 1.0, prior.mean, 1.0)
            arguments = [_argue(error, log_ratio, len(rows), prior, delta, single_draw=True), gibbs]
        else:
            arguments = [argue_mean_weights(gibbs, error)]
        stated = [Premise("linear-prior-apart"), *transformer_premises(transformer)]
        self.certificate_ = sample.certificate(arguments, budget, known[winners], stated)

        self.transformer_ = transformer
        self.classes_, self.certifying_rows_ = np.unique(sample.y), sample.certifying
        self._features, self._known, self._weights, self._mean = features, known, weights, mean
        coef, intercept = features.unmapped(weights)
        self.coef_ = self._by_class(coef.T, 0.0).T
        self.intercept_ = self._by_class(intercept[None], -np.inf)[0]
        return self

    def decision_function(self, X: Any) -> Array:
        """Each class's score. With two classes, the second's lead over the first."""
        mapped = self._features_of(X)
        scores = self._by_class(mapped @ self._weights.T, -np.inf)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Labels:
        """The class with the highest score: the predictor of the certificate's first claim."""
        scores = self._directions_of(X) @ self._weights.T
        labels: Labels = self._known[scores.argmax(axis=1)]
        return labels

    def predict_randomised(self, X: Any, *, random_state: Any = None) -> Labels:
        """Predict with fresh weights for each row: the predictor of the second claim."""
        scores = self._directions_of(X) @ self._mean.T
        scores += np.random.default_rng(random_state).standard_normal(scores.shape)
        labels: Labels = self._known[scores.argmax(axis=1)]
        return labels

    def _sample(self, X: Any, y: Any) -> SplitRows:
        if self.transformer is None:
            with as_input_error():
                X, y = validate_data(self, X, y if y is None else checked_labels(y), **_ARRAYS)
        else:
            record_features(self, X, y)
            y = checked_labels(y)
        return SplitRows(X, y, Seeds(self.random_state, self.draw_seed))

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self, "certificate_")
        if self.transformer_ is not None:
            return _numbers(transformed(self.transformer_, X))
        with as_input_error():
            return validate_data(self, X, reset=False, **_ARRAYS)

    def _features_of(self, X: Any) -> Any:
        X = self._checked(X)
        return self._features(X)

    def _directions_of(self, X: Any) -> Any:
        X = self._checked(X)
        return self._features.directions(X)

    def _by_class(self, of_known: Array, filler: float) -> Array:
        """A column for each of `classes_`, or for two of them the one column of differences."""
        columns = columns_for(self.classes_, self._known, of_known, filler)
        return np.diff(columns) if len(self.classes_) == 2 else columns

    def _priors(
        self, sample: SplitRows, delta: float
    ) -> tuple[Any, FeatureMap, Labels, list[LinearPrior]]:
        """Set rows aside, and take from them all that must not depend on the certifying rows."""
        count, weight = sample.training_size(self.test_size), None
        if self.prior == "data-free":
            if needs_training(self.transformer):
                raise InputError(
                    "The data-free prior sets no rows aside to fit a transformer on. Use "
                    'prior="learnt", or a FrozenEstimator of a transformer fitted on other rows.'
                )
            count, weight = _naming_rows(sample.y[sample.units.rows], count)
        sample.set_aside(count, counted_from_labels=weight is not None)
        transformer, X = fit_transformer(self.transformer, sample, sample.units.rows[:count])
        X, y = _numbers(X), sample.y[sample.units.rows[:count]]
        known, width = np.unique(y), X.shape[1]
        if weight is not None:
            origin = LinearPrior(np.zeros((len(known), width + 1)), weight)
            return transformer, FeatureMap(np.ones(width)), known, [origin]
        features = FeatureMap.learnt(X)
        rows = LabelledRows(features.directions(X), class_positions(known, y))
        priors = learn_priors(rows, len(known), len(sample.certifying), delta)
        return transformer, features, known, priors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags if self.transformer is None else follow_input_tags(tags, [self.transformer])


def _numbers(X: Any) -> Any:
    with as_input_error():
        return check_array(X, input_name="X", **_ARRAYS)


def _naming_rows(shuffled_labels: Labels, most: int) -> tuple[int, float]:
    """How many rows to set aside so that they show every class, and the weight of that choice.

    Even a prior centred on 0 has a row of weights for each class, so it may not take its classes
    from the certifying rows. Sizes 16, 64, 256... have weights ½, ¼, ⅛..., fixed in advance, and a
    union bound over them pays for looking at all labels to pick one.
    """
    needed = min(np.unique(shuffled_labels, return_index=True)[1].max() + 1, most)
    count, weight = _FEWEST_NAMING_ROWS, 0.5
    while count < needed:
        count, weight = 4 * count, weight / 2
    return min(count, most), weight


def _train(
    rows: LabelledRows, prior: LinearPrior, delta: float
) -> tuple[Argument, LinearPrior, Array]:
    mean = learn_posterior(rows, prior, delta)
    risk = gibbs_risk_up(rows.directions, rows.labels, mean)
    kl = kl_gaussian(mean=mean, sigma=1.0, prior_mean=prior.mean, prior_sigma=1.0)
    return _argue(risk, kl, len(rows), prior, delta), prior, mean


def _argue(
    risk: float,
    divergence: float,
    n: int,
    prior: LinearPrior,
    delta: float,
    *,
    single_draw: bool = False,
) -> Argument:
    return argue_posterior(
        risk=risk,
        divergence=divergence,
        n=n,
        delta=delta,
        family=Family("linear"),
        single_draw=single_draw,
        c=prior.c,
        prior_weight=prior.weight,
    )
