"""What one kind of certificate adds to a report, or says in place of its usual words."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Section:
    """A section of `findings` and a table under its `caption`, beside the plot called `key`.

    The findings are also in the terminal's ten lines, so they are few and plain. Where the bound
    is no sum of parts, the section stands in for the parts and the list of claims, and has its own
    `highlights` and `meaning`. `limits` are added to the usual ones. Nothing is escaped.
    """

    key: str
    heading: str
    findings: Sequence[str]
    caption: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    limits: Sequence[str] = ()
    stands_alone: bool = False
    highlights: Sequence[tuple[str, str]] = ()
    meaning: Sequence[str] = ()
