"""Any classifier or regressor, fitted on one part of the rows and certified on the other."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from riskcert.bounds.rounding import Array
from riskcert.rules.budget import Budget
from riskcert.rules.selection.priors import Prior
from riskcert.sklearn import models
from riskcert.sklearn.checks import (
    checked_choice,
    checked_labels,
    checked_switch,
    checked_targets,
    columns_for,
    joined_classes,
    record_features,
    refuse_fit_params,
)
from riskcert.sklearn.frozen.finding import detached, frozen_premises, is_frozen
from riskcert.sklearn.frozen.leaks import refuse_training_rows
from riskcert.sklearn.sample import Seeds, SplitRows
from riskcert.sklearn.wrappers.questions import (
    Question,
    Values,
    classification_questions,
    regression_question,
)
from riskcert.sklearn.wrappers.search import Search


class _Certified(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    def _keep(
        self,
        estimator: Any,
        param_grid: Any,
        delta: float,
        random_state: Any,
        test_size: float,
        prior: str,
        attempts: int,
    ) -> None:
        self.estimator, self.param_grid, self.prior = estimator, param_grid, prior
        self.delta, self.attempts = delta, attempts
        self.random_state, self.test_size = random_state, test_size

    def _prepare(
        self, X: Any, y: Any, kind: str, check_y: Callable[[Any], Values]
    ) -> tuple[Search, SplitRows]:
        checked_choice("prior", self.prior, "uniform", "learnt")
        search = Search(
            self.estimator, self.param_grid, kind, n_jobs=self.n_jobs, progress=self.progress
        )
        record_features(self, X, y)
        sample = SplitRows(X, check_y(y), Seeds(self.random_state), classes=kind == "classifier")
        training_size = sample.training_size(self.test_size)
        if not is_frozen(self.estimator):
            sample.set_aside(training_size)
        return search, sample

    def _certify(self, search: Search, sample: SplitRows, questions: list[Question]) -> None:
        budget = Budget(self.delta, self.attempts)
        prior = Prior.uniform(len(search.names))
        premises = [needed for question in questions for needed in question.premises]
        if self.prior == "learnt":
            prior, origin = search.learn_prior(sample, questions[0])
            premises += origin
        premises += frozen_premises(search.candidates)
        fitted, predictions = zip(
            *search.fit(sample, sample.training, sample.certifying), strict=True
        )
        y = sample.y[sample.certifying]
        winner, arguments = search.argue(questions, prior, y, predictions, budget.available)
        labels = sample.y if is_classifier(self) else None
        refuse_training_rows(fitted[winner].estimator, lambda: sample.X, labels)
        model = detached(fitted[winner])
        self.certificate_ = sample.certificate(arguments, budget, predictions[winner], premises)
        self._model: models.Model = model
        self.estimator_, self.best_params_ = self._model.estimator, search.params[winner]
        self.certifying_rows_ = sample.certifying

    def predict(self, X: Any) -> Values:
        """The predictions of the certified model."""
        check_is_fitted(self, "certificate_")
        return self._model.predict(X)

    def __sklearn_tags__(self) -> Any:
        return models.follow_input_tags(super().__sklearn_tags__(), [self.estimator])


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class CertifiedClassifier(ClassifierMixin, _Certified):  # type: ignore[misc]
    """Fit a classifier on one part of the rows, and certify that very model on the other.

    The split is random, never stratified, and there is no refit. Without a grid the bound is
    Clopper-Pearson's.

    This estimator must never follow a fitted step, in a Pipeline or by hand: that step has seen
    the certifying rows. Put the steps in a Pipeline and pass it as `estimator`.

    Args:
        estimator: Any classifier. One in a `FrozenEstimator` is certified on all the rows, which
            it must never have seen. `fit` keeps a copy of it.
        param_grid: Candidates, as for `GridSearchCV`. The winner is picked on the certifying rows,
            and the certificate pays for the choice.
        delta: The chance that any claim of the certificate is wrong.
        random_state: Seeds the split, and each inner `random_state` that is None.
        test_size: The share of rows that certify.
        prior: "uniform" over the grid, or "learnt" by cross-validation on the training part.
        costs: A matrix with a row for each true class and a column for each predicted one, in the
            order of `classes_` or as a labelled pandas frame. The mean cost then picks the winner
            and is the first claim, and the error rate is the second.
        per_class: Also bound the error on each class of the training part. With two classes,
            these are the false-positive and false-negative rates.
        attempts: How many times you may fit on these rows, declared before the first.
        n_jobs: The number of candidates to fit at once.
        progress: Show a bar on a terminal.

    Attributes:
        certificate_: All its claims cover `predict`.
        estimator_: The certified model. XGBoost takes only 0, 1, 2..., so it is given the places
            of the training part's sorted labels.
        best_params_: The winner's parameters.
        certifying_rows_: The positions of the rows that the certificate counts.

    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> model = CertifiedClassifier(GaussianNB()).fit(*load_breast_cancer(return_X_y=True))
    >>> model.certificate_.n, model.certificate_.bound
    (114, 'exact')
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        delta: float = 0.05,
        random_state: Any = 0,
        *,
        test_size: float = 0.2,
        prior: str = "uniform",
        costs: Any = None,
        per_class: bool = False,
        attempts: int = 1,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self._keep(estimator, param_grid, delta, random_state, test_size, prior, attempts)
        self.costs, self.per_class = costs, per_class
        self.n_jobs, self.progress = n_jobs, progress

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit and certify. Row weights are refused."""
        refuse_fit_params(params)
        search, sample = self._prepare(X, y, "classifier", checked_labels)
        if is_frozen(self.estimator):
            known = np.unique(self.estimator.classes_)
        else:
            known = np.unique(sample.y[sample.training])
        # A class that only the certifying rows hold is listed, but the model never hears of it.
        classes = joined_classes(sample.y, known)
        rated = known if checked_switch("per_class", self.per_class) else None
        self._certify(search, sample, classification_questions(self.costs, classes, rated))
        self.classes_ = joined_classes(classes, self._model.classes)
        return self

    @available_if(_inner_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """The model's probabilities, a column for each of `classes_`. They are not certified."""
        check_is_fitted(self, "certificate_")
        return columns_for(
            self.classes_, self._model.classes, self.estimator_.predict_proba(X), 0.0
        )

    @available_if(_inner_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """The model's scores. A class that it never saw scores minus infinity."""
        check_is_fitted(self, "certificate_")
        scores: Array = self.estimator_.decision_function(X)
        if len(self._model.classes) == len(self.classes_):
            return scores
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])[:, -len(self._model.classes) :]
        scores = columns_for(self.classes_, self._model.classes, scores, -np.inf)
        return np.diff(scores)[:, 0] if len(self.classes_) == 2 else scores


class CertifiedRegressor(RegressorMixin, _Certified):  # type: ignore[misc]
    """Fit a regressor on one part of the rows, and certify its mean loss on the other.

    This estimator must never follow a fitted step: pass the whole Pipeline as `estimator`. The
    other arguments and the attributes are those of `CertifiedClassifier`.

    Args:
        loss_range: The least and greatest loss of one row, from knowledge of the problem and not
            from these rows. It is required.
        loss: "absolute_error", "squared_error", or a function of the targets and predictions that
            gives each row's loss.
        clip: Certify the loss clipped to `loss_range`, which may be below the unclipped loss.
            Without it, a loss outside the range is refused.

    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> model = CertifiedRegressor(LinearRegression(), loss_range=(0, 150), clip=True)
    >>> model.fit(*load_diabetes(return_X_y=True)).certificate_.claims[0].loss
    'absolute error clipped to [0, 150]'
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        delta: float = 0.05,
        random_state: Any = 0,
        *,
        loss_range: tuple[float, float] | None = None,
        loss: str | Callable[[Values, Values], Values] = "absolute_error",
        clip: bool = False,
        test_size: float = 0.2,
        prior: str = "uniform",
        attempts: int = 1,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self._keep(estimator, param_grid, delta, random_state, test_size, prior, attempts)
        self.loss_range, self.loss, self.clip = loss_range, loss, clip
        self.n_jobs, self.progress = n_jobs, progress

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit and certify. Row weights are refused."""
        refuse_fit_params(params)
        question = regression_question(
            self.loss, self.loss_range, checked_switch("clip", self.clip)
        )
        self._certify(*self._prepare(X, y, "regressor", checked_targets), [question])
        return self
