"""Ids that tie rows into groups, such as patients, each of which counts once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from riskcert.errors import InputError
from riskcert.evidence.rows.splitting import checked_groups, group_keys
from riskcert.torch.data.identity import RowIds
from riskcert.torch.data.rows import DatasetRows


def groups_of(
    rows: DatasetRows, groups: Any, seen: RowIds, prior_groups: Any
) -> NDArray[Any] | None:
    """Each row's group, once none of them is known to be among those of the rows `seen`."""
    if groups is None:
        if prior_groups is not None:
            raise InputError("prior_groups is compared with groups. Give both, or neither.")
        return None
    if not rows.indexed:
        raise InputError(
            "This data set has no index, so groups cannot be matched to its rows. "
            "Give one with __len__ and __getitem__, such as list(dataset)."
        )
    ids = _checked(groups, rows.count())
    if prior_groups is None and len(seen):
        raise InputError(
            "With groups, the model must have seen no row of any of them. Give prior_groups, with "
            "the group of each row of prior_data."
        )
    if prior_groups is not None:
        shared = np.intersect1d(group_keys(ids), group_keys(_checked(prior_groups, len(seen))))
        if len(shared):
            raise InputError(
                f"{len(shared):,} groups are also in prior_groups, and a bound on groups that the "
                "model saw is false. Certify on the other groups only."
            )
    return ids


def checked_unit(groups: Any, unit: object) -> str | None:
    """What a group is called, or None where there are none."""
    if not (isinstance(unit, str) and unit.strip() not in ("", "example")):
        raise InputError(f'unit is {unit!r}. Give what a group is, such as "patient".')
    return None if groups is None else unit


def _checked(groups: Any, rows: int) -> NDArray[Any]:
    return checked_groups(groups.cpu() if isinstance(groups, Tensor) else groups, rows)
