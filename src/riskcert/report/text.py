"""Making users' text fit to show, in any format."""

from riskcert.report.wording import printable


def legible(text: str) -> str:
    """Printable, and without the two further code points that XML forbids."""
    return printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


def shortened(text: str, length: int) -> str:
    """A long name loses its middle, since names often share a start or an end.

    >>> shortened("forest-depth-12-seed-3", 13)
    'forest…seed-3'
    """
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"
