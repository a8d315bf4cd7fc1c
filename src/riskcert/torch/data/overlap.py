"""Refusing rows that the prior saw or that cannot be compared with its rows, and saying so."""

import numpy as np

from riskcert.certificate.records import Assumption
from riskcert.errors import InputError
from riskcert.evidence.rows import overlap
from riskcert.evidence.rows.findings import Findings
from riskcert.rules.assembly import checked, declared
from riskcert.torch.data.identity import UNNAMED, RowIds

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


def require_comparable_and_unseen(bound: RowIds, seen: RowIds, findings: Findings) -> None:
    """Refuse rows that are repeated or that the prior saw; warn of merely equal contents."""
    require_distinct(bound)
    ours, theirs = bound.row_keys(), seen.row_keys()
    overlap.require_unseen(ours, theirs, "let riskcert.torch.fit make the split")
    _require_comparable(bound, seen)
    overlap.require_no_copies(ours)
    overlap.note_equal_rows(ours, theirs, findings)


def origin(bound: RowIds, seen: RowIds) -> list[Assumption]:
    """What the checks have shown of these rows, and what they have to take on trust."""
    if not len(seen):
        return [declared("The model's starting weights saw no row of this sample.")]
    if len(seen.changing):
        finding = (
            "Rows of the prior change from read to read, and were matched by position in a data "
            "set of the same length and labels: no row of the bound is at one of their positions."
        )
    else:
        finding = "No row of the bound is the same entry of a data set or tensor as a prior row."
    equal = overlap.equal_inputs(bound.row_keys(), seen.row_keys())
    return [
        declared(f"Of this sample, the starting weights saw only the {len(seen):,} prior rows."),
        checked(finding),
        checked(
            f"Compared as 32-bit floats, {equal:,} of the bound's "
            f"{len(bound):,} rows have the input of a prior row."
        ),
        declared("No row of the bound is a copy of a prior row, whether exact or altered."),
    ]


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
