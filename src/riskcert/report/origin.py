"""What every output says about the input: the columns that were read, and the issuer's notes."""

from riskcert.certificate.document import Certificate
from riskcert.certificate.reading import Columns
from riskcert.text import shortened

_NAMES_SHOWN = 12
_NAME_LENGTH = 60


def column_lines(columns: Columns | None) -> list[str]:
    if columns is None:
        return []
    return [
        f"Used: {_listed(columns.used, columns.more_used)}.",
        f"Left out: {_listed(columns.left_out, columns.more_left_out) or 'none'}.",
    ]


def note_lines(certificate: Certificate) -> list[str]:
    return [f"{key}: {value}" for key, value in certificate.notes.items()]


def _listed(names: tuple[str, ...], more: int) -> str:
    more += len(names[_NAMES_SHOWN:])
    shown = ", ".join(shortened(name, _NAME_LENGTH) for name in names[:_NAMES_SHOWN])
    return f"{shown} and {more:,} more" if more else shown
