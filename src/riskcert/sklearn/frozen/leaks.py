"""Refusing a frozen model that shows signs of having been fitted on the rows that certify it."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_selection import RFE
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_array

from riskcert.errors import InputError
from riskcert.evidence.rows.keys import table_keys
from riskcert.sklearn.checks import Labels, as_input_error, class_positions
from riskcert.sklearn.frozen.finding import holds_frozen, is_frozen
from riskcert.sklearn.frozen.leaf_counts import grew_on_rows, trees_of
from riskcert.sklearn.frozen.surprise import TELLING, surprise_of_covering, surprise_of_spreading

# Rows are made on demand, since most models remember nothing and a step may be costly.
Rows = Callable[[], Any]

_INNER_MODELS = (
    "best_estimator_",
    "estimator_",
    "estimators_",
    "regressor_",
    "base_estimator_",
)
_STORED_ROWS = ("support_vectors_", "X_train_", "X_fit_")


def refuse_training_rows(model: Any, rows: Rows, labels: Labels | None) -> None:
    """Check each frozen part of a fitted model. `labels` is None in regression."""
    for part, its_rows in _frozen_parts(model, rows, frozen=False):
        with as_input_error():
            seen = _remembers(part, its_rows, labels)
        if seen:
            raise InputError(
                f"The frozen {type(part).__name__} was fitted on these very rows, or on many of "
                "them, so its error on them proves nothing. Give rows that it never saw, or pass "
                "it unfrozen to be fitted on a part of them."
            )


def _frozen_parts(model: Any, rows: Rows, *, frozen: bool) -> Iterator[tuple[Any, Rows]]:
    """Each frozen part, with the rows as they reach it."""
    if not (hasattr(model, "__dict__") and (frozen or holds_frozen(model))):
        return
    if is_frozen(model):
        yield from _frozen_parts(model.estimator, rows, frozen=True)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _frozen_parts(step, rows, frozen=frozen)
            if hasattr(step, "transform"):
                rows = partial(_transformed, step, rows)
    else:
        if frozen:
            yield model, rows
        if not trees_of(model):
            for inner, its_rows in _inner_models(model, rows):
                yield from _frozen_parts(inner, its_rows, frozen=frozen)


def _inner_models(model: Any, rows: Rows) -> Iterator[tuple[Any, Rows]]:
    held = vars(model)
    if isinstance(model, RFE):
        rows = partial(_transformed, model, rows)
    if "estimators_features_" in held:
        for inner, columns in zip(model.estimators_, model.estimators_features_, strict=True):
            yield inner, partial(_columns, columns, rows)
        return
    for calibrated in held.get("calibrated_classifiers_", ()):
        yield calibrated.estimator, rows
    width = held.get("n_features_in_")
    for name in _INNER_MODELS:
        for inner in held[name] if isinstance(held.get(name), list) else [held.get(name)]:
            # A wrapper that changes the columns in a way unknown here hides its inner models.
            if width in (None, getattr(inner, "n_features_in_", width)) or isinstance(model, RFE):
                yield inner, rows


def _transformed(step: Any, rows: Rows) -> Any:
    return step.transform(deepcopy(rows()))


def _columns(columns: NDArray[np.intp], rows: Rows) -> Any:
    return _safe_indexing(_numbers(rows()), columns, axis=1)


def _remembers(model: Any, rows: Rows, labels: Labels | None) -> bool:
    if trees_of(model):
        return grew_on_rows(model, rows(), labels)
    stored: Any = next((vars(model)[name] for name in _STORED_ROWS if name in vars(model)), None)
    if not (sparse.issparse(stored) or isinstance(stored, np.ndarray)):
        return False
    if stored.ndim != 2 or not stored.shape[0] or stored.dtype.kind not in "biuf":
        return False
    distinct, counts = np.unique(_keys(stored), return_counts=True)
    places = class_positions(distinct, _keys(rows()))
    found = np.bincount(places[places >= 0], minlength=len(distinct))
    return max(surprise_of_covering(counts, found), surprise_of_spreading(found)) >= TELLING


def _numbers(X: Any) -> Any:
    return check_array(X, accept_sparse="csr", ensure_all_finite=False)


def _keys(X: Any) -> NDArray[np.uint64]:
    """Single precision forgives a step whose `fit_transform` and `transform` round differently."""
    with np.errstate(over="ignore"):
        X = _numbers(X).astype(np.float32)
    return table_keys(X)
