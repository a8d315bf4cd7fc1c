"""Making users' text fit to show, in any format."""

import re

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
