"""The members of a vote, whether the trees of a forest or any fitted models, and their tally."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from riskcert.errors import InputError
from riskcert.sklearn.checks import Labels, Positions, as_input_error, class_positions
from riskcert.sklearn.models import Model, predicted_positions

ENSEMBLES = (RandomForestClassifier, ExtraTreesClassifier, BaggingClassifier)
TREES = (DecisionTreeClassifier, ExtraTreeClassifier)


@dataclass(frozen=True)
class TreeVoters:
    forest: Any
    classes: Labels

    def __len__(self) -> int:
        return len(self.forest.estimators_)

    def votes(self, X: Any) -> Iterator[Positions]:
        """Each voter's votes in turn, as places in `classes`."""
        places = class_positions(self.classes, self.forest.classes_)
        for tree, leaves in leaves_of(self.forest, X):
            yield places[leaf_votes(tree, leaves)]


@dataclass(frozen=True)
class ModelVoters:
    models: Sequence[Model]
    classes: Labels

    def __len__(self) -> int:
        return len(self.models)

    def votes(self, X: Any) -> Iterator[Positions]:
        for model in self.models:  # each gets a copy, since a step may change it in place
            yield predicted_positions(self.classes, model.predict(deepcopy(X)))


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


def tally(
    votes: Iterable[NDArray[np.integer[Any]]], weights: NDArray[np.float64], class_count: int
) -> NDArray[np.float64]:
    """Rows × classes: the weight behind each class.

    Voters are added in one order, so a row's winner never depends on the rows beside it.
    """
    scores, starts = np.empty(0), np.empty(0, dtype=np.intp)
    for voter, (cast, weight) in enumerate(zip(votes, weights, strict=True)):
        if voter == 0:
            scores, starts = np.zeros(len(cast) * class_count), np.arange(len(cast)) * class_count
        scores[starts + cast] += weight
    return scores.reshape(-1, class_count)
