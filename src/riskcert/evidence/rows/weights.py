"""What a model's rows weigh in its claims, and the declared limits that the bound needs."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.quantities import Quantity, Weighing
from riskcert.errors import InputError, VerificationError
from riskcert.evidence.rows.duplicates import Duplicates, originals
from riskcert.evidence.rows.keys import Keys, RowKeys

RowWeights = NDArray[np.float64]

_NO_LIMIT = "The greatest in the sample is no limit."


def checked_weighing(
    groups: object, pooled: object, weight: object, max_weight: object
) -> Weighing | None:
    """What the user declared. A column of a frame gives the weights its name."""
    if pooled is not None:
        if not (_is_number(pooled, 10**9) and isinstance(pooled, int | np.integer)):
            raise InputError(
                f"pooled is {pooled!r}. Give the most rows that any group could have. {_NO_LIMIT}"
            )
        if groups is None:
            raise InputError("pooled is the mean over the rows of all groups. Give groups too.")
    if (weight is None) != (max_weight is None):
        raise InputError(
            "weight has a number for each row, and max_weight is the greatest that the way of "
            f"sampling allows. Give both, or neither. {_NO_LIMIT}"
        )
    most = None if pooled is None else int(pooled)
    if weight is None:
        return None if most is None else Weighing(pooled=most)
    if not (isinstance(max_weight, Real) and _is_number(max_weight, 1e300)):
        raise InputError(f"max_weight is {max_weight!r}. Give a finite number above 0.")
    name = getattr(weight, "name", None)
    return Weighing(name if name and isinstance(name, str) else "weight", float(max_weight), most)


def checked_weights(weight: Any, rows: int, weighing: Weighing | None) -> RowWeights | None:
    """A number for each row, from 0 to the declared greatest."""
    if weighing is None or (greatest := weighing.max_weight) is None:
        return None
    needed = "Every row needs a finite number that is not negative."
    try:
        values: RowWeights = np.array(weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"weight cannot be read: {error}. {needed}") from error
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"weight has shape {values.shape}. Give one for each of the {rows} rows.")
    values[np.ma.getmask(weight)] = np.nan
    values = values.reshape(rows)
    if np.asarray(weight).dtype == np.float32:  # in which the limit itself may be rounded up
        values[values == np.float32(min(greatest, 1e38))] = min(greatest, 1e38)
    for row in np.flatnonzero(~((values >= 0) & (values <= greatest)))[:1].tolist():
        if values[row] > greatest:
            raise InputError(
                f"Row {row} has the weight {values[row]}, above the limit of {greatest}. Give as "
                f"max_weight the greatest weight that the way of sampling allows. {_NO_LIMIT}"
            )
        raise InputError(f"Row {row} has the weight {values[row]}. {needed}")
    return values


def require_weighable(
    weighing: Weighing | None, weights: RowWeights | None, rows: RowKeys, duplicates: Duplicates
) -> None:
    """Each unit must have one weight, within its limit. `rows.identities` are any groups."""
    if weighing is None:
        return
    if weights is not None and duplicates == "copies" and _differ(weights, rows.contents):
        raise InputError(
            "Equal rows have different weights, so they are no copies of one record. Give them "
            'one weight or, if they are separate draws, duplicates="independent".'
        )
    if weighing.pooled:
        kept = np.flatnonzero(originals(rows)) if duplicates == "copies" else np.arange(len(rows))
        _, firsts, sizes = np.unique(rows.identities[kept], return_index=True, return_counts=True)
        if sizes.max() > weighing.pooled:
            raise InputError(
                f"The group of row {kept[firsts[sizes.argmax()]]} has {sizes.max():,} rows, above "
                f"the limit of {weighing.pooled:,}. Give as pooled the most that any group could "
                f"have. {_NO_LIMIT}"
            )
    elif weights is not None and len(rows.identities) and _differ(weights, rows.identities):
        raise InputError(
            "The rows of a group have different weights, so it has no one weight. For the weighted "
            "mean over rows, give as pooled the most rows that any group could have."
        )


def stated_weighing(quantities: Iterable[Quantity]) -> Weighing | None:
    """That of a certificate's claims, whose limits the rows are then held against."""
    weighing, *others = {each.mean.weighing for each in quantities}
    if others or (
        weighing and (weighing.ratios or bool(weighing.column) != bool(weighing.max_weight))
    ):
        raise VerificationError("no model's certificate weighs its rows as this one does")
    return weighing


def _is_number(value: object, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) <= most


def _differ(weights: RowWeights, keys: Keys) -> bool:
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return bool((weights != weights[firsts][places]).any())
