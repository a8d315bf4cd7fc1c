"""The fixed map from a row to what a linear classifier's weights multiply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from riskcert.bounds.rounding import Array
from riskcert.errors import InputError

_MOST_WHITENED = 2048
# Added to each eigenvalue of the correlations, so that directions of pure noise stay small.
_SHRINKAGE = 0.1


@dataclass(frozen=True)
class FeatureMap:
    """x ↦ ((x − centre) × scale @ rotation, 1). The last entry carries the intercept."""

    scale: Array
    centre: Array | None = None
    rotation: Array | None = None

    def __call__(self, X: Any) -> Any:
        ones = np.ones((X.shape[0], 1))
        if sparse.issparse(X):
            if self.centre is None:
                return sparse.hstack([X @ sparse.diags_array(self.scale), ones], format="csr")
            X = X.toarray()
        mapped = (X if self.centre is None else X - self.centre) * self.scale
        return np.hstack([mapped if self.rotation is None else mapped @ self.rotation, ones])

    def directions(self, X: Any) -> Any:
        """The mapped rows at length 1. Length changes no prediction, not even a randomised one."""
        with np.errstate(over="ignore", invalid="ignore"):
            mapped = self(X)
            squares = mapped.multiply(mapped) if sparse.issparse(mapped) else mapped**2
            lengths = np.sqrt(_finite(np.asarray(squares.sum(axis=1)).ravel()))
        if sparse.issparse(mapped):
            return sparse.csr_array(sparse.diags_array(1 / lengths) @ mapped)
        mapped /= lengths[:, None]
        return mapped

    def unmapped(self, weights: Array) -> tuple[Array, Array]:
        """The coefficients and intercepts that act on raw rows as `weights` do on mapped ones."""
        coef = weights[:, :-1] if self.rotation is None else weights[:, :-1] @ self.rotation.T
        coef = coef * self.scale
        return coef, weights[:, -1] - (0 if self.centre is None else coef @ self.centre)


def feature_maps(X: Any) -> list[Callable[[Any], FeatureMap]]:
    """The ways to learn a map from rows like these. No one of them suits all data.

    Embeddings are best left in proportion, and tables with mixed units are best whitened. Sparse
    rows are only scaled, which keeps them sparse.
    """
    if sparse.issparse(X):
        return [_by_largest, _in_proportion]
    narrow = X.shape[1] <= min(_MOST_WHITENED, len(X))
    return [*([_whitened] if narrow else []), _standardised, _in_proportion]


def _by_largest(X: Any) -> FeatureMap:
    largest = abs(sparse.csr_array(X)).max(axis=0).toarray().ravel()
    return FeatureMap(1 / np.where(largest > 1e-150, largest, 1.0))


def _in_proportion(X: Any) -> FeatureMap:
    """One scale for all features, at which a typical row is longer than the intercept's 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = X.multiply(X) if sparse.issparse(X) else X**2
        length = np.sqrt(_finite(squares.sum()) / X.shape[0])
    return FeatureMap(np.full(X.shape[1], 4 / length if length > 1e-150 else 1.0))


def _standardised(X: Array) -> FeatureMap:
    with np.errstate(over="ignore", invalid="ignore"):
        centre, spread = X.mean(axis=0), _finite(X.std(axis=0))
    # A rare indicator has a tiny spread, and dividing by that would make it a huge feature.
    low, high = X.min(axis=0), X.max(axis=0)
    spread = np.where(((low == X) | (high == X)).all(axis=0), (high - low) / 2, spread)
    return FeatureMap(1 / np.where(spread > 1e-12 * np.abs(centre) + 1e-150, spread, 1.0), centre)


def _whitened(X: Array) -> FeatureMap:
    first = _standardised(X)
    standard = first(X)[:, :-1]
    variances, axes = np.linalg.eigh(standard.T @ standard / len(X))
    return FeatureMap(first.scale, first.centre, axes / np.sqrt(variances + _SHRINKAGE))


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise InputError("X has values so large that their squares overflow. Rescale it.")
    return values
