"""The ordinary classifier that a learnt prior is centred on, tuned within the rows set aside.

It is a logistic regression. Where held-out rows clearly prefer it, that is then moved towards the
fewest errors, which pays when the classes are far from logistic.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riskcert.bounds.rounding import Array
from riskcert.sklearn.checks import Positions
from riskcert.sklearn.features import FeatureMap, feature_maps
from riskcert.sklearn.linear.training import LabelledRows, minimise_errors
from riskcert.sklearn.probit import descend

# From heavy to light regularisation; each fit starts from the one before.
_PRICES = tuple(np.geomspace(1, 4**7, 8))
_ERROR_PRICES = (5.0, 30.0, 300.0)
# Stretching the weights changes no prediction, so a fit is judged at its best stretch.
_SHARPENINGS = tuple(np.geomspace(0.5, 16, 16))
_LEAST_GAIN = 0.002
_FOLDS = 4
# Where a pass over the rows takes more products than this, folds stop at enough held-out rows.
_CHEAP_PRODUCTS = 1_000_000
_ENOUGH_HELD_OUT = 1000


@dataclass(frozen=True)
class Centre:
    """`error` is a guess at its error rate, from the held-out folds."""

    features: FeatureMap
    weights: Array
    error: float = 0.5


@dataclass(frozen=True)
class _Fold:
    """Weights that were fitted on `rows`, and the rows that were held out from them."""

    rows: LabelledRows
    held: LabelledRows
    weights: Array

    def refitted(self, fit: Callable[[LabelledRows, Array], Array]) -> "_Fold":
        return _Fold(self.rows, self.held, fit(self.rows, self.weights))


def learn_centre(
    X: Any, labels: Positions, class_count: int, advance: Callable[[float], object]
) -> Centre:
    """X comes in a shuffled order. The calls to `advance` add up to 1."""
    tuned = []
    for learn_map in (maps := feature_maps(X)):
        tuned.append((*_tune(list(_folds(X, labels, class_count, learn_map))), learn_map))
        advance(0.8 / len(maps))
    _, price, folds, learn_map = min(tuned, key=lambda each: each[0])

    wrong = _mistakes(folds)
    fits = [partial(_logistic, price=each) for each in _PRICES if each <= price]
    tried: list[Any] = []
    for error_price in _ERROR_PRICES:
        tried.append(partial(_fewer_errors, price=error_price))
        folds = [fold.refitted(tried[-1]) for fold in folds]
        now = _mistakes(folds)
        if wrong.sum() - now.sum() > np.sqrt((wrong != now).sum()):
            wrong, fits, tried = now, fits + tried, []

    features = learn_map(X)
    rows = LabelledRows(features.directions(X), labels)
    weights = np.zeros((class_count, rows.directions.shape[1]))
    for fit in fits:
        weights = fit(rows, weights)
    advance(0.2)
    return Centre(features, weights, (wrong.sum() + 0.5) / (len(wrong) + 1))


def _folds(
    X: Any, labels: Positions, class_count: int, learn_map: Callable[[Any], FeatureMap]
) -> Iterator[_Fold]:
    size = len(labels) // _FOLDS
    cheap = X.shape[0] * X.shape[1] * class_count <= _CHEAP_PRODUCTS
    end = _FOLDS * size if cheap else min(_FOLDS * size, _ENOUGH_HELD_OUT)
    for start in range(0, end, max(size, 1)):
        held = np.arange(start, start + size)
        kept = np.delete(np.arange(len(labels)), held)
        rows = LabelledRows(learn_map(X[kept]).directions(X), labels)
        yield _Fold(rows[kept], rows[held], np.zeros((class_count, rows.directions.shape[1])))


def _tune(folds: list[_Fold]) -> tuple[float, float, list[_Fold]]:
    """The least Brier score, its price and its fits. A count of errors would be far noisier."""
    best = np.inf, _PRICES[0], folds
    for price in _PRICES:
        folds = [fold.refitted(partial(_logistic, price=price)) for fold in folds]
        score = float(np.min(sum(map(_brier_scores, folds))))
        if not score < (1 - _LEAST_GAIN) * best[0]:
            break
        best = score, price, folds
    return best


def _brier_scores(fold: _Fold) -> Array:
    """At each sharpening, on the classes that the fit has seen: the others reward timidity."""
    held = fold.held[np.flatnonzero(np.isin(fold.held.labels, fold.rows.labels))]
    scores = np.multiply.outer(_SHARPENINGS, _by_class(held.directions, fold.weights))
    chances = np.exp(_log_chances(scores)).reshape(len(_SHARPENINGS), -1)
    chances[:, _true_cells(held)] -= 1
    briers: Array = np.sum(chances**2, axis=1)
    return briers


def _by_class(directions: Any, weights: Any) -> Array:
    """Scores as classes × rows, since NumPy is slow to reduce along a short last axis."""
    return np.ascontiguousarray((directions @ weights.T).T)


def _true_cells(rows: LabelledRows) -> Positions:
    """Where each row's own class lies in a flattened table of classes × rows."""
    return rows.labels * len(rows) + np.arange(len(rows))


def _log_chances(scores: Array) -> Array:
    """They overwrite the scores."""
    scores -= scores.max(axis=-2, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=-2, keepdims=True))
    return scores


def _mistakes(folds: list[_Fold]) -> Any:
    return np.concatenate([np.empty(0, bool), *(f.held.mistakes(f.weights) for f in folds)])


def _fewer_errors(rows: LabelledRows, start: Array, price: float) -> Array:
    return minimise_errors(rows, np.zeros_like(start), price, start)


def _logistic(rows: LabelledRows, start: Array, price: float) -> Array:
    # Single precision is twice as quick, and any centre is valid.
    truth, directions = _true_cells(rows), rows.directions.astype(np.float32)

    def value_and_slope(flat: Array) -> tuple[float, Array]:
        weights = flat.astype(np.float32).reshape(start.shape)
        log_chances = _log_chances(_by_class(directions, weights))
        by_score = np.exp(log_chances)
        by_score.ravel()[truth] -= 1
        value = -price * log_chances.take(truth).sum(dtype=np.float64) + flat @ flat / 2
        return float(value), flat + price * (by_score @ directions).ravel()

    return descend(value_and_slope, start.ravel(), roughly=True).reshape(start.shape)
