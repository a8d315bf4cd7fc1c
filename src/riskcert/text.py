"""Making users' text fit to show, or to compare."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

# Controls, line breaks, surrogates, marks that reorder a line, and what XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spell out the characters that could move the cursor, reorder a line or break a file."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def shortened(text: str, length: int) -> str:
    """A long name loses its middle, since names often share a start or an end.

    >>> shortened("forest-depth-12-seed-3", 13)
    'forest…seed-3'
    """
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def folded(text: str) -> str:
    """The form in which ids and labels are compared: JA is ja, and 007 and 7.0 are 7."""
    tidy = unicodedata.normalize("NFC", " ".join(text.split())).lower()
    return re.sub(r"^0+([0-9]+)$", r"\1", re.sub(r"^(-?\d+)\.0+$", r"\1", tidy))


def unmatched(found: Iterable[str], declared: Iterable[str]) -> list[str]:
    known = {*map(folded, declared)}
    return [text for text in found if folded(text) not in known]


def named(given: str, names: Collection[str], aliases: Mapping[str, str]) -> str:
    """The candidate that a name, an alias or a path stands for. What is unknown stays as it is."""
    if given in names or not aliases:
        return given
    return aliases.get(given) or aliases.get(os.path.realpath(given), given)
