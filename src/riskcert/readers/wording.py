"""Doubts, and the phrases that the readers' notes, warnings and refusals share."""

from collections.abc import Iterable

from riskcert.certificate.records import Record
from riskcert.errors import InputError

COUNT_AS_WORST = "count missing results against the claim with --missing worst"


class Doubt(Record, frozen=True):
    """A sentence, with the flag that settles it. If it is `grave`, the likely reading is false."""

    text: str
    grave: bool = False


def refuse_if_due(refusals: Iterable[str], warnings: Iterable[str], *, strict: bool) -> None:
    for text in refusals:
        raise InputError(text)
    if strict and (texts := " ".join(warnings)):
        raise InputError(f"--strict allows no doubt. {texts}")


def quoted(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 80 else shown[:77] + "...")


def listed(names: Iterable[object], most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
