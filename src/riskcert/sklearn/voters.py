"""The members of a vote, whether the trees of a forest or any fitted models, and their tally."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.sklearn import trees
from riskcert.sklearn.checks import Labels, Positions, class_positions
from riskcert.sklearn.models import Model, predicted_positions


@dataclass(frozen=True)
class TreeVoters:
    forest: Any
    classes: Labels

    def __len__(self) -> int:
        return len(self.forest.estimators_)

    def votes(self, X: Any) -> Iterator[Positions]:
        """Each voter's votes in turn, as places in `classes`."""
        places = class_positions(self.classes, self.forest.classes_)
        for tree, leaves in trees.leaves_of(self.forest, X):
            yield places[trees.leaf_votes(tree, leaves)]


@dataclass(frozen=True)
class ModelVoters:
    models: Sequence[Model]
    classes: Labels

    def __len__(self) -> int:
        return len(self.models)

    def votes(self, X: Any) -> Iterator[Positions]:
        for model in self.models:  # each gets a copy, since a step may change it in place
            yield predicted_positions(self.classes, model.predict(deepcopy(X)))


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
