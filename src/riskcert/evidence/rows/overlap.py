"""Rows that a model has seen, or that are listed twice, among those that are to certify it.

A shared identity is refused. So are more equal rows than chance explains. Other equal rows are
kept with a warning, since independent rows can be equal.
"""

import numpy as np

from riskcert.errors import InputError
from riskcert.evidence.rows.copies import copied_rows, holds_copies
from riskcert.evidence.rows.findings import Findings
from riskcert.evidence.rows.keys import RowKeys


def require_unseen(certifying: RowKeys, seen: RowKeys, remedy: str) -> None:
    """Refuse rows that are among those of `prior_data`."""
    shared = int(np.isin(certifying.identities, seen.identities).sum())
    if (
        shared
        or np.isin(certifying.aliases, seen.aliases).any()
        # Inputs alone find relabelled rows; whole rows find copies where inputs have few values.
        or copied_rows(certifying.inputs, seen.inputs)
        or copied_rows(certifying.contents, seen.contents)
    ):
        count = shared or equal_inputs(certifying, seen)
        raise InputError(
            f"{f'{count:,}' if count else 'Some'} of the {len(certifying):,} rows to certify on "
            "are also in prior_data, and a bound on rows that the model saw is false. Certify on "
            f"the other rows only, or {remedy}."
        )


def require_no_copies(rows: RowKeys) -> None:
    """For rows that the library does not split, and so cannot merge."""
    if holds_copies(rows.contents):
        raise InputError(
            f"{len(rows) - len(np.unique(rows.contents)):,} of the {len(rows):,} rows equal an "
            "earlier one, in a pattern that independent rows do not give. Copies (oversampling, a "
            "join) add no evidence: give each original record once."
        )


def note_equal_rows(certifying: RowKeys, seen: RowKeys, findings: Findings) -> None:
    """Within one identity, such as a patient, rows may repeat freely."""
    fresh = np.ones(len(certifying), dtype=bool)
    if len(seen):
        fresh = ~np.isin(certifying.inputs, seen.inputs)
    contents = certifying.contents[fresh]
    copies = len(contents)
    if len(certifying.identities):
        copies = len(np.unique(contents + certifying.identities[fresh]))
    for count, which in [
        (int((~fresh).sum()), "equal a training row in their input"),
        (copies - len(np.unique(contents)), "repeat another"),
    ]:
        if count:
            findings.doubt(
                f"{count} certifying rows {which}. They are kept, since independent rows can be "
                "equal. If they are duplicates (oversampling, a join, one record entered twice), "
                "the certificate is too low: use the original records."
            )
            findings.record("equal-independent")


def equal_inputs(certifying: RowKeys, seen: RowKeys) -> int:
    return int(np.isin(certifying.inputs, seen.inputs).sum())
