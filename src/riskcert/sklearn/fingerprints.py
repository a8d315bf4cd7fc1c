"""Hashes of rows of any kind, and of what a model predicts on them."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing, gen_batches

from riskcert.splits import scramble, text_keys

Keys = NDArray[np.uint64]

_BLOCK_CELLS = 2**20


def row_keys(X: Any, y: NDArray[Any]) -> Keys:
    """A 64-bit key of each row's features and label. Equal rows get equal keys."""
    if sparse.issparse(X):
        rows = sparse.csr_array(X)
        running = np.zeros(rows.nnz + 1, dtype=np.uint64)
        np.cumsum(_cell_keys(rows.data, rows.indices), out=running[1:])
        features = np.diff(running[rows.indptr])
    elif isinstance(X, list | tuple):
        features = _written_keys(X)
    else:
        blocks = gen_batches(len(y), max(_BLOCK_CELLS // int(np.prod(X.shape[1:]) or 1), 1))
        features = np.concatenate([_block_keys(_safe_indexing(X, block)) for block in blocks])
    return scramble(features + scramble(_value_keys(y) + np.uint64(1)))


def count_repeats(keys: Keys) -> int:
    return len(keys) - len(np.unique(keys))


def rows_hash(keys: Keys) -> str:
    return _digest("examples-v1", np.sort(keys))


def predictions_hash(predictions: NDArray[Any]) -> str:
    """Names a model by its predictions on the certifying rows: pickles are not stable enough."""
    return _digest("predictions-v1", _value_keys(predictions))


def _digest(scheme: str, keys: Keys) -> str:
    return f"{scheme}:{hashlib.sha256(keys.astype('<u8').tobytes()).hexdigest()}"


def _block_keys(block: Any) -> Keys:
    values = np.asarray(block).reshape(block.shape[0], -1)
    if values.dtype.kind not in "biuf":
        return _written_keys(values)
    keys: Keys = _cell_keys(values, np.arange(values.shape[1])).sum(axis=1, dtype=np.uint64)
    return keys


def _cell_keys(values: NDArray[Any], columns: NDArray[Any]) -> Keys:
    """A zero has the key 0, so sparse and dense rows agree."""
    multipliers = scramble(columns.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
    return scramble(scramble((values.astype(np.float64) + 0.0).view(np.uint64)) * multipliers)


def _value_keys(values: NDArray[Any]) -> Keys:
    if values.dtype.kind in "biuf":
        return _cell_keys(values, np.zeros(1))
    distinct, places = np.unique(values, return_inverse=True)
    return text_keys(map(str, distinct))[places]


def _written_keys(rows: Any) -> Keys:
    return text_keys(repr(row.tolist() if hasattr(row, "tolist") else row) for row in rows)
