"""What every output says about the input: the columns that were read, and the issuer's notes."""

from functools import partial

from riskcert.certificate.document import Certificate
from riskcert.certificate.reading import Columns
from riskcert.report.explanations import name_list


def column_lines(columns: Columns | None) -> list[str]:
    if columns is None:
        return []
    listed = partial(name_list, most=12, length=60)
    return [
        f"Used: {listed(columns.used, more=columns.more_used)}.",
        f"Left out: {listed(columns.left_out, more=columns.more_left_out)}.",
    ]


def note_lines(certificate: Certificate) -> list[str]:
    return [f"{key}: {value}" for key, value in certificate.notes.items()]


def origin_lists(certificate: Certificate) -> dict[str, list[str]]:
    """Those of the two lists that are not empty, by the key of their heading."""
    lists = {"columns": column_lines(certificate.columns), "notes": note_lines(certificate)}
    return {key: lines for key, lines in lists.items() if lines}
