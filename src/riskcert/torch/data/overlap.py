"""Refusing rows that the prior saw or that cannot be compared with its rows, and saying so."""

from dataclasses import replace

import numpy as np

from riskcert.certificate.premises import Premise, premise
from riskcert.errors import InputError
from riskcert.evidence.rows import overlap
from riskcert.evidence.rows.findings import Findings
from riskcert.evidence.rows.keys import Keys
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


def require_comparable_and_unseen(
    bound: RowIds, seen: RowIds, findings: Findings, groups: Keys | None = None
) -> None:
    """Refuse rows that are repeated or that the prior saw; warn of merely equal contents."""
    require_distinct(bound)
    ours, theirs = bound.row_keys(), seen.row_keys()
    overlap.require_unseen(ours, theirs, "let riskcert.torch.fit make the split")
    _require_comparable(bound, seen)
    if groups is None:
        overlap.require_no_copies(ours)
    else:
        # Within a group, rows may repeat freely.
        ours = replace(ours, identities=groups)
    overlap.note_equal_rows(ours, theirs, findings)


def origin(bound: RowIds, seen: RowIds) -> list[Premise]:
    """What the checks have shown of these rows, and what they have to take on trust."""
    if not len(seen):
        return [Premise("start-unseen")]
    equal = overlap.equal_inputs(bound.row_keys(), seen.row_keys())
    return [
        premise("start-saw-prior", rows=len(seen)),
        Premise("other-positions" if len(seen.changing) else "other-entries"),
        premise("equal-inputs", equal=equal, rows=len(bound)),
        Premise("no-copies"),
    ]


def _require_comparable(bound: RowIds, seen: RowIds) -> None:
    if other := seen.forms - bound.forms:
        raise InputError(
            f"A row of prior_data has {min(other)}, but a row to certify on has "
            f"{min(bound.forms)}, so shared rows could not be found. Give prior_data in the same "
            "form: single rows with their targets, not batches, under the same collator if any, "
            f"and joined by ConcatDataset if there are several sets. {_OTHER_DATA}"
        )
    if any(name == UNNAMED or (bound.names != name).any() for name in seen.changing):
        raise InputError(
            "The rows of prior_data change from one read to the next, as they do under random "
            "augmentation, so shared rows could not be found. Give the clean rows as prior_data, "
            f"prepared like the rows to certify on. {_OTHER_DATA}"
        )
