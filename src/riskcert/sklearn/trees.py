"""Fitted trees and ensembles of them: the votes that they cast and the bags that they grew on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from riskcert.errors import InputError
from riskcert.sklearn.checks import Positions, as_input_error

ENSEMBLES = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)
TREES = (DecisionTreeClassifier, ExtraTreeClassifier)


def is_tree_ensemble(estimator: Any) -> bool:
    if isinstance(estimator, BaggingClassifier):
        return estimator.estimator is None or isinstance(estimator.estimator, TREES)
    return isinstance(estimator, ENSEMBLES)


def leaves_of(forest: Any, X: Any) -> Iterator[tuple[Any, Positions]]:
    """Each tree, with the leaf that each row reaches in it."""
    if getattr(forest, "n_outputs_", 1) > 1:
        raise InputError("The forest predicts several labels for each row. A vote needs one.")
    bagging = hasattr(forest, "estimators_features_")
    with as_input_error():
        X = validate_data(
            forest,
            X,
            reset=False,
            dtype=np.float32,
            accept_sparse="csr",
            ensure_all_finite="allow-nan" if get_tags(forest).input_tags.allow_nan else True,
        )
        for index, tree in enumerate(forest.estimators_):
            own = X[:, forest.estimators_features_[index]] if bagging else X
            yield tree, tree.apply(own, check_input=sparse.issparse(own))


def leaf_votes(tree: Any, leaves: Positions) -> Positions:
    """A tree's hard votes, as places in its ensemble's `classes_`."""
    votes: Positions = tree.classes_.astype(np.intp)[tree.tree_.value[:, 0].argmax(axis=1)][leaves]
    return votes


def grew_on(tree: Any, leaves: Positions, labels: Positions, bag: NDArray[np.intp]) -> bool:
    """Whether these rows give each leaf the very weight of each class that the tree stored.

    `labels` are places in the tree's own `classes_`, or −1.
    """
    nodes, drawn = tree.tree_, np.flatnonzero(bag)
    if (labels[drawn] < 0).any():
        return False
    stored = nodes.value[:, 0] * nodes.weighted_n_node_samples[:, None]
    cells = leaves[drawn] * stored.shape[1] + labels[drawn]
    found = np.bincount(cells, bag[drawn], minlength=stored.size).reshape(stored.shape)
    return bool((np.abs(found - stored)[nodes.children_left < 0] < 0.01).all())
