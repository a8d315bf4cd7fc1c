"""The rows given to `fit`: their split, and the certificate that rests on them."""

import inspect
import math
import warnings
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, indexable

from riskcert.certificate.document import Certificate
from riskcert.certificate.records import Assumption
from riskcert.errors import InputError
from riskcert.rules.assembly import Argument, checked, declared, issue
from riskcert.rules.budget import Budget
from riskcert.sklearn.checks import Positions, as_input_error
from riskcert.sklearn.fingerprints import count_repeats, predictions_hash, row_keys, rows_hash
from riskcert.sklearn.seeding import Seeds
from riskcert.splits import shuffled_positions

NOTHING_SAW_THE_ROWS = declared(
    "No earlier step (preprocessing, feature selection, resampling, tuning or a model fitted "
    "before) saw these rows."
)


class SplitRows:
    """Rows in two parts, by their positions alone: `training` and `certifying`."""

    def __init__(self, X: Any, y: NDArray[Any], seeds: Seeds) -> None:
        with as_input_error():
            self.X, self.y = indexable(X, y)
        if not len(y):
            raise InputError("Found 0 samples. Give at least one row to fit on.")
        self.seeds = seeds
        self.order = shuffled_positions(len(y), seeds.split)
        self.set_aside(0)

    def set_aside(self, count: int, *, counted_from_labels: bool = False) -> None:
        """Give the first `count` rows of the shuffled order to training."""
        self._how = (
            "by position. Their number was picked from a fixed list by looking at all the labels, "
            "and the bounds pay for that"
            if counted_from_labels
            else "by position, never by content or label"
        )
        self.training: Positions = np.sort(self.order[:count])
        self.certifying: Positions = np.sort(self.order[count:])

    def training_size(self, test_size: object) -> int:
        """As in `train_test_split`, except that a single row goes to training."""
        if not (isinstance(test_size, Real) and 0 < float(test_size) < 1):
            raise InputError(
                f"test_size is {test_size!r}. Give the share of rows that certify, between 0 and 1."
            )
        return max(len(self.y) - math.ceil(float(test_size) * len(self.y)), 1)

    def take(self, rows: Positions) -> tuple[Any, NDArray[Any]]:
        """A copy of some rows. Take one for each model, since a step may change it in place."""
        if not len(rows):
            return None, self.y[:0]
        return _safe_indexing(self.X, rows), self.y[rows]

    def certificate(
        self,
        arguments: Sequence[Argument],
        budget: Budget,
        predictions: NDArray[Any],
        assumptions: Iterable[Assumption] = (),
    ) -> Certificate:
        keys = row_keys(self.X, self.y)
        stated = [NOTHING_SAW_THE_ROWS, *assumptions, *self.seeds.assumptions]
        if len(self.training):
            stated.append(
                checked(
                    f"{len(self.training)} rows were set aside {self._how}. "
                    f"The bounds count only the other {len(self.certifying)}."
                )
            )
        certifying = keys[self.certifying]
        crossing = np.isin(certifying, keys[self.training])
        stated += note_repeats(int(crossing.sum()), "certifying rows equal a training row")
        stated += note_repeats(
            count_repeats(certifying[~crossing]), "certifying rows repeat another"
        )
        return issue(
            arguments,
            budget,
            assumptions=stated,
            data_hash=rows_hash(keys),
            model_hash=predictions_hash(predictions),
            seeds=self.seeds.recorded,
        )


def note_repeats(count: int, which: str) -> list[Assumption]:
    """Independent rows can be equal, so repeats are kept. Copies would void the certificate."""
    if not count:
        return []
    frame, stacklevel = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:  # point at the user's call
        frame, stacklevel = frame.f_back, stacklevel + 1
    warnings.warn(
        f"{count} {which}. That is fine if new data repeat rows as often. If they are duplicates "
        "(oversampling, a join, one record entered twice), the certificate is too low: fit again "
        "on the original records.",
        stacklevel=stacklevel,
    )
    return [declared(f"{count} {which}; they are independent repeats, not copies.")]
