"""Ids that tie rows into groups, such as patients or weeks, each of which counts once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.quantities import Weighing
from riskcert.chance import text_keys
from riskcert.errors import InputError
from riskcert.evidence.rows.keys import Keys


def checked_groups(groups: object, rows: int) -> NDArray[Any]:
    """An id for each row, as numbers or as text."""
    ids = np.asarray(groups)
    ids = ids[:, 0] if ids.shape[1:] == (1,) else ids
    if ids.shape != (rows,):
        raise InputError(f"groups has shape {ids.shape}. Give one id for each of the {rows} rows.")
    gaps = ids != ids if ids.dtype != object else [_is_gap(each) for each in ids.tolist()]
    if np.any(gaps):
        raise InputError(f"Row {np.argmax(gaps)} has no group. Give every row the id of its group.")
    return np.array([_written(each) for each in ids.tolist()]) if ids.dtype == object else ids


def checked_unit(groups: object, unit: object) -> str | None:
    """What a group is called, or None where there are none."""
    if not (isinstance(unit, str) and unit.strip() not in ("", "example")):
        raise InputError(f'unit is {unit!r}. Give what a group is, such as "patient".')
    return None if groups is None else unit


def groups_premise(weighing: Weighing | None) -> str:
    """The code of the premise that says how many groups there are, and how each one counts."""
    return "groups-whole" if weighing is None else "groups-weighted"


def group_keys(groups: NDArray[Any]) -> Keys:
    """By the id as it is written, so that 7, 7.0 and "7" are one group in any table."""
    names, places = np.unique(groups, return_inverse=True)
    return text_keys(map(_written, names.tolist()))[places]


def require_unseen_groups(
    groups: NDArray[Any] | None, prior_groups: object, prior_rows: int, given_as: str
) -> None:
    """`groups` are checked already. `given_as` says how the caller takes `prior_groups`."""
    if groups is None and prior_groups is not None:
        raise InputError(
            f"The groups in {given_as} are compared with groups. Give both, or neither."
        )
    if groups is None or (prior_groups is None and not prior_rows):
        return
    if prior_groups is None:
        raise InputError(
            f"With groups, the model must have seen no row of any of them. Give {given_as}, with "
            "the group of each row that it saw."
        )
    theirs = group_keys(checked_groups(prior_groups, prior_rows))
    if shared := len(np.intersect1d(group_keys(groups), theirs)):
        raise InputError(
            f"{shared:,} groups are also in {given_as}, and a bound on groups that the model saw "
            "is false. Certify on the other groups only."
        )


def _is_gap(value: object) -> bool:
    # pandas' NA has no truth value, so its comparison is only looked at.
    return value is None or str(value == value) != "True"


def _written(name: object) -> str:
    return str(int(name) if isinstance(name, float) and name % 1 == 0 else name)
