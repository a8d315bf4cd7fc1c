"""Fitting the user's estimators on the training part, and reading their predictions."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from riskcert.errors import InputError
from riskcert.evidence.predictions import Outputs, is_class
from riskcert.sklearn.checks import Labels, Positions, as_input_error, class_positions
from riskcert.sklearn.early_stopping import fit_with_validation
from riskcert.sklearn.frozen import is_frozen, thawed


@dataclass(frozen=True)
class Model:
    """A fitted estimator. `coded_classes` is there if it was taught 0, 1, 2... for the labels."""

    estimator: Any
    coded_classes: Labels | None = None

    @property
    def classes(self) -> Labels:
        if self.coded_classes is None:
            return np.asarray(self.estimator.classes_)
        return self.coded_classes

    def predict(self, X: Any) -> NDArray[Any]:
        with as_input_error():
            predicted = np.asarray(self.estimator.predict(X))
        if predicted.shape[1:] not in ((), (1,)):
            raise InputError(
                f"{type(self.estimator).__name__} predicts shape {predicted.shape}. "
                "Certificates cover one prediction for each row."
            )
        predicted = predicted.ravel()
        return predicted if self.coded_classes is None else self.coded_classes[predicted]

    def outputs(self, X: Any, y: NDArray[Any], ranked: str | None = None) -> Outputs:
        """On rows with the targets y. With `ranked`, also each row's score for that class."""
        if not len(y):
            return Outputs(y, np.empty(0))
        scores = None if ranked is None else self._scores(deepcopy(X), ranked)
        return Outputs(self.predict(deepcopy(X)), scores)

    def class_scores(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes`."""
        methods = (getattr(self.estimator, m, None) for m in ("predict_proba", "decision_function"))
        if (method := next(filter(None, methods), None)) is None:
            raise InputError(
                f"AUC and thresholds need scores, but {type(self.estimator).__name__} has neither "
                "predict_proba nor decision_function. Use a classifier that has one."
            )
        with as_input_error():
            scores = np.asarray(method(X), dtype=np.float64)
        if scores.ndim > 1 and not hasattr(self.estimator, "predict_proba"):
            self._refuse_pairs()
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores

    def _refuse_pairs(self) -> None:
        """Three classes make three pairs, so the shape of the scores would not tell."""
        settings = thawed(self.estimator).get_params(deep=True)
        if any(k.endswith("decision_function_shape") and v == "ovo" for k, v in settings.items()):
            raise InputError(
                "This model scores pairs of classes, and AUC and thresholds need a score for each "
                'class. Set decision_function_shape="ovr", which changes no prediction.'
            )

    def _scores(self, X: Any, label: str) -> NDArray[Any]:
        scores = self.class_scores(X)
        column = np.flatnonzero(is_class(self.classes, label))
        return scores[:, column[0]] if len(column) else np.zeros(len(scores))


def _has_tags(estimator: Any) -> bool:
    return hasattr(thawed(estimator), "__sklearn_tags__") and not isinstance(estimator, type)


def check_kind(estimator: Any, kind: str) -> None:
    """`kind` is "classifier" or "regressor"."""
    if is_frozen(estimator) and not _has_tags(held := thawed(estimator)):
        raise InputError(
            f"The FrozenEstimator holds a {type(held).__name__}, which is not a scikit-learn "
            f"{kind}. Freeze the library's own scikit-learn estimator, such as LGBMClassifier, or "
            "give riskcert.certify the model's losses."
        )
    if not _has_tags(estimator) or get_tags(estimator).estimator_type != kind:
        raise InputError(f"{estimator!r} is not a scikit-learn {kind}. Give an instance of one.")
    check_usable(estimator)


def check_usable(estimator: Any) -> None:
    if _has_tags(estimator) and get_tags(estimator).input_tags.pairwise:
        raise InputError(
            "A precomputed kernel or distance matrix has a column for each row, so it cannot be "
            "split into independent examples. Give the features instead."
        )
    if is_frozen(estimator):
        with as_input_error("A FrozenEstimator must hold a fitted model"):
            check_is_fitted(estimator.estimator)


def seeded_clone(estimator: Any, seed: int) -> Any:
    """A clone, with `seed` for every random_state that was left open."""
    estimator = clone(estimator)
    parts = estimator.get_params(deep=True)
    frozen = tuple(f"{name}__" for name, part in parts.items() if is_frozen(part))
    estimator.set_params(
        **{
            name: seed
            for name, value in parts.items()
            if name.rpartition("__")[2] == "random_state"
            and value is None
            and not name.startswith(frozen)
        }
    )
    return estimator


def fitting(estimator: Any, rows: int) -> AbstractContextManager[None]:
    name = type(estimator).__name__
    return as_input_error(f"{name} cannot be fitted on the {rows} training rows")


def fit_model(
    estimator: Any,
    X: Any,
    y: NDArray[Any],
    seed: int,
    params: Mapping[str, Any] | None = None,
    validation: tuple[Any, NDArray[Any]] | None = None,
) -> Model:
    """Fit a clone. Frozen parts are still the user's own, so keep only a `detached` model."""
    if is_frozen(estimator):
        return Model(estimator)
    estimator, classes = seeded_clone(estimator, seed), None
    parts = estimator.get_params(deep=True)
    # Other classifiers keep the labels, which their class_weight may name.
    if is_classifier(estimator) and any(map(_is_xgboost, [estimator, *parts.values()])):
        classes, y = np.unique(y, return_inverse=True)
        validation = validation and (validation[0], class_positions(classes, validation[1]))
    with fitting(estimator, len(y)):
        if validation is None:
            estimator.fit(X, y, **(params or {}))
        else:
            fit_with_validation(estimator, X, y, validation, params or {})
    return Model(estimator, classes)


def _is_xgboost(part: object) -> bool:
    return any(base.__module__.startswith("xgboost.") for base in type(part).__mro__)


def predicted_positions(classes: Labels, predicted: Labels) -> Positions:
    places = class_positions(classes, predicted)
    if (places < 0).any():
        stranger = predicted[places < 0].tolist()[0]
        raise InputError(f"A model predicts {stranger!r}, which is not among its own classes_.")
    return places


def follow_input_tags(tags: Any, estimators: list[Any]) -> Any:
    """Accept the inputs that all the inner estimators accept."""
    inner = [get_tags(each).input_tags for each in estimators if _has_tags(each)]
    for name in ("sparse", "allow_nan", "string", "categorical"):
        setattr(tags.input_tags, name, all(getattr(accepted, name) for accepted in inner))
    tags.input_tags.positive_only = any(accepted.positive_only for accepted in inner)
    return tags
