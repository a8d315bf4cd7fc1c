"""Whether trees grew on given rows, from the number of rows that each leaf recorded.

That number counts distinct rows, so it depends on neither labels nor weights.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from riskcert.sklearn import private, trees
from riskcert.sklearn.checks import Labels, Positions
from riskcert.sklearn.frozen.surprise import TELLING, Counts, surprise_of_covering, surprise_of_cuts

_MOST_TREES_COMPARED = 100


def trees_of(model: Any) -> list[Any]:
    """The trees of a fitted tree, forest, Bagging or classic boosting. Otherwise none."""
    held = vars(model)
    members = held.get("estimators_", [model])
    if isinstance(members, np.ndarray):
        members = list(members.ravel())
    if isinstance(members, list) and all(map(trees.is_fitted_tree, members)):
        width = held.get("n_features_in_")
        if "estimators_features_" in held or all(each.n_features_in_ == width for each in members):
            return members
    return []


def grew_on_rows(model: Any, X: Any, labels: Labels | None) -> bool:
    """Whether X holds all the training rows in any order, or else is those rows in their order."""
    members = trees_of(model)
    with np.errstate(over="ignore"):
        X = check_array(X, dtype=np.float32, accept_sparse="csr", ensure_all_finite=False)
    classes = None if labels is None else np.unique(labels, return_inverse=True)[1]

    largest = max(range(len(members)), key=lambda at: np.count_nonzero(_stored(members[at])))
    leaves = trees.leaves_in(model, largest, members[largest], X)
    cells = _cells(leaves, classes, len(_stored(members[largest])))
    stored = np.bincount(cells, _stored(members[largest])).astype(np.intp)
    if surprise_of_covering(stored, np.bincount(cells[leaves], minlength=len(stored))) >= TELLING:
        return True

    # Small trees say little one by one, but their matches add up.
    cuts, in_bag = [], 1.0
    compared = zip(members[:_MOST_TREES_COMPARED], _bags(model, X.shape[0]), strict=False)
    for index, (tree, bag) in enumerate(compared):
        stored, leaves = _stored(tree), trees.leaves_in(model, index, tree, X)
        if (np.bincount(leaves[bag], minlength=len(stored)) != stored).any():
            return False
        cells = _cells(leaves, classes, len(stored))
        counts = np.bincount(cells[leaves[bag]])
        if surprise_of_covering(counts, counts) >= TELLING:
            return True
        # Leaves are few by now, or mostly one for each class. Some rows suffice to show the cuts.
        cuts.append(cells[leaves[:2000]])
        in_bag = min(in_bag, float(stored.sum()) / len(leaves))
    return bool(cuts) and surprise_of_cuts(cuts, in_bag) >= TELLING


def _stored(tree: Any) -> Counts:
    """The rows of each node that is a leaf, and 0 for the others."""
    return np.where(tree.tree_.children_left < 0, tree.tree_.n_node_samples, 0)


def _bags(model: Any, n: int) -> Iterator[Any]:
    """The rows that each tree drew, if the model was fitted on n rows."""
    if not hasattr(type(model), "estimators_samples_"):
        return repeat(slice(None))
    if private.records_its_bags(model) and private.fitted_size(model) == n:
        return (bag > 0 for bag in private.bags_of(model, n))
    return iter(())


def _cells(leaves: Positions, classes: Positions | None, nodes: int) -> Positions:
    """Each node's cell. Leaves that hold exactly one whole class share a cell.

    A stratified split fills those leaves alike on both of its sides, so they are no evidence.
    """
    cells = np.arange(1, nodes + 1)
    if classes is not None:
        both = sparse.csr_array((np.ones(len(leaves)), (leaves, classes))).tocoo()
        whole = (both.data == np.bincount(leaves)[both.row]) & (
            both.data == np.bincount(classes)[both.col]
        )
        cells[both.row[whole]] = 0
    return cells
