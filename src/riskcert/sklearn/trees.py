"""Fitted trees and ensembles of them: the votes that they cast and the bags that they grew on."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from riskcert.errors import InputError
from riskcert.sklearn.checks import Labels, Positions, as_input_error, class_positions

ENSEMBLES = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)
TREES = (DecisionTreeClassifier, ExtraTreeClassifier)

# Fresh rows can fill a few leaves exactly as the training rows did, by chance.
_TELLING_LEAVES = 16


def thawed(estimator: Any) -> Any:
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    return estimator


def is_tree_ensemble(estimator: Any) -> bool:
    if isinstance(estimator, BaggingClassifier):
        return estimator.estimator is None or isinstance(estimator.estimator, TREES)
    return isinstance(estimator, ENSEMBLES)


def leaves_of(forest: Any, X: Any) -> Iterator[tuple[Any, Positions]]:
    """Each tree, with the leaf that each row reaches in it."""
    if getattr(forest, "n_outputs_", 1) > 1:
        raise InputError("The forest predicts several labels for each row. A vote needs one.")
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
            seen = X
            if isinstance(forest, BaggingClassifier):
                seen = X[:, forest.estimators_features_[index]]
            yield tree, tree.apply(seen, check_input=sparse.issparse(X))


def leaf_votes(tree: Any, leaves: Positions) -> Positions:
    """A tree's hard votes, as places in its ensemble's `classes_`."""
    votes: Positions = tree.classes_.astype(np.intp)[tree.tree_.value[:, 0].argmax(axis=1)][leaves]
    return votes


def bags_of(forest: Any, n: int) -> Iterator[NDArray[np.intp]]:
    """How often scikit-learn says that each tree drew each row. Check it with `grew_on`."""
    # `estimators_samples_` lists this generator, which takes gigabytes for a million rows.
    for drawn in forest._get_estimators_indices():
        yield np.bincount(drawn[1] if isinstance(drawn, tuple) else drawn, minlength=n)


def fitted_size(forest: Any) -> int:
    return int(forest._n_samples)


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


@as_input_error()
def refuse_training_rows(model: Any, X: Any, y: Labels) -> None:
    """Trees remember enough to recognise their training set. For other models it is declared."""
    model = thawed(model)
    if isinstance(model, Pipeline):
        last = thawed(model[-1])
        if isinstance(last, TREES) or is_tree_ensemble(last):
            seen = model[:-1].transform(deepcopy(X)) if len(model) > 1 else X
            refuse_training_rows(last, seen, y)
    elif _recognises(model, X, y):
        raise InputError(
            f"The frozen {type(model).__name__} was fitted on these very rows, so its error on "
            "them proves nothing. Give rows that it never saw, or pass it unfrozen to be fitted "
            "on a part of them."
        )


def _recognises(model: Any, X: Any, y: Labels) -> bool:
    if isinstance(model, TREES):
        labels, once = class_positions(model.classes_, y), np.ones(len(y), dtype=np.intp)
        telling = model.get_n_leaves() >= _TELLING_LEAVES
        return telling and grew_on(model, model.apply(X), labels, once)
    if not (is_tree_ensemble(model) and fitted_size(model) == len(y)):
        return False
    labels, matched = class_positions(model.classes_, y), 0
    for (tree, leaves), bag in zip(leaves_of(model, X), bags_of(model, len(y)), strict=False):
        if not grew_on(tree, leaves, class_positions(tree.classes_, labels), bag):
            break
        matched += tree.get_n_leaves()
        if matched >= _TELLING_LEAVES:
            return True
    return False
