"""All that riskcert reads of scikit-learn's private names. A test notices when they change."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.tree._tree import Tree as TreeNodes

__all__ = ["BEFORE_1_9", "TreeNodes", "bags_of", "fitted_size", "records_its_bags", "was_weighted"]

BEFORE_1_9 = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9)


def records_its_bags(forest: Any) -> bool:
    """A forest that another version of scikit-learn fitted may not."""
    needed = ["_get_estimators_indices", "_n_samples", *["_sample_weight"] * (not BEFORE_1_9)]
    return all(hasattr(forest, name) for name in needed)


def bags_of(forest: Any, n: int) -> Iterator[NDArray[np.intp]]:
    """How often scikit-learn says that each tree drew each row. Check it on the leaves."""
    # `estimators_samples_` lists this generator, which takes gigabytes for a million rows.
    for drawn in forest._get_estimators_indices():
        yield np.bincount(drawn[1] if isinstance(drawn, tuple) else drawn, minlength=n)


def fitted_size(forest: Any) -> int:
    return int(forest._n_samples)


def was_weighted(forest: Any) -> bool:
    """Always false before scikit-learn 1.9, which kept no record."""
    return getattr(forest, "_sample_weight", None) is not None
