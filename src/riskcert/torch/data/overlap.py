"""Refusing rows that the prior saw or that cannot be compared with its rows, and saying so."""

import numpy as np

from riskcert.certificate.records import Assumption
from riskcert.errors import InputError
from riskcert.rules.assembly import checked, declared
from riskcert.torch.data.copies import copied_rows
from riskcert.torch.data.identity import UNNAMED, RowIds
from riskcert.torch.warning import warn

_OTHER_DATA = (
    "Leave out pretraining data of another kind that shares no example with this sample; if "
    'nothing is left, declare prior_data="none".'
)


def require_distinct(rows: RowIds) -> None:
    if repeats := len(rows) - len(np.unique(rows.addresses())):
        raise InputError(
            f"{repeats:,} of the {len(rows):,} rows are repeats of other rows, through a Subset "
            "or ConcatDataset. A repeat adds no evidence: list each row once."
        )


def require_unseen(bound: RowIds, seen: RowIds) -> None:
    """Refuse rows that are repeated or that the prior saw; warn of merely equal contents."""
    require_distinct(bound)
    shared = int(np.isin(bound.addresses(), seen.addresses()).sum())
    equal = _equal_inputs(bound, seen)
    if (
        shared
        or np.isin(bound.places, seen.places).any()
        # Inputs alone find relabelled rows; whole rows find copies where inputs have few values.
        or copied_rows(bound.inputs, seen.inputs)
        or copied_rows(bound.values, seen.values)
    ):
        count = f"{shared or equal:,}" if shared or equal else "Some"
        raise InputError(
            f"{count} of the {len(bound):,} rows to certify on are also in prior_data, and a "
            "bound on rows that the prior saw is false. Certify on the other rows only, or let "
            "riskcert.torch.fit make the split."
        )
    _require_comparable(bound, seen)
    twins = len(bound) - len(np.unique(bound.contents))
    if equal or twins:
        warn(
            f"Of {len(bound):,} rows, {equal:,} have the input of a row of prior_data and "
            f"{twins:,} equal an earlier row. They are kept, since independent rows can be equal; "
            "if they are copies, the certificate is too low.",
        )


def origin(bound: RowIds, seen: RowIds) -> list[Assumption]:
    """What `require_unseen` has shown of these rows, and what it has to take on trust."""
    if not len(seen):
        return [declared("The model's starting weights saw no row of this sample.")]
    if len(seen.changing):
        finding = (
            "Rows of the prior change from read to read, and were matched by position in a data "
            "set of the same length and labels: no row of the bound is at one of their positions."
        )
    else:
        finding = "No row of the bound is the same entry of a data set or tensor as a prior row."
    return [
        declared(f"Of this sample, the starting weights saw only the {len(seen):,} prior rows."),
        checked(finding),
        checked(
            f"Compared as 32-bit floats, {_equal_inputs(bound, seen):,} of the bound's "
            f"{len(bound):,} rows have the input of a prior row."
        ),
        declared("No row of the bound is a copy of a prior row, whether exact or altered."),
    ]


def _equal_inputs(bound: RowIds, seen: RowIds) -> int:
    return int(np.isin(bound.inputs, seen.inputs).sum())


def _require_comparable(bound: RowIds, seen: RowIds) -> None:
    if other := seen.forms - bound.forms:
        raise InputError(
            f"A row of prior_data has {min(other)}, but a row to certify on has "
            f"{min(bound.forms)}, so shared rows could not be found. Give prior_data in the same "
            "form: single rows with their targets, not batches, joined by ConcatDataset if there "
            f"are several sets. {_OTHER_DATA}"
        )
    if any(name == UNNAMED or (bound.names != name).any() for name in seen.changing):
        raise InputError(
            "The rows of prior_data change from one read to the next, as they do under random "
            "augmentation, so shared rows could not be found. Give the clean rows as prior_data, "
            f"prepared like the rows to certify on. {_OTHER_DATA}"
        )
