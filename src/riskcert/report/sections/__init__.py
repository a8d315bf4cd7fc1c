"""What one kind of certificate adds to a report, or says in place of its usual words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Section:
    """A section of `findings` and a table, beside the plot called `key`. Nothing is escaped.

    Where the bound is no sum of parts, the section stands in for the parts and the list of claims,
    and has its own `highlights` and `meaning`. `limits` are added to the usual ones. `verdicts`
    word the outcome of its own gate.
    """

    key: str
    heading: str
    findings: Sequence[str]
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    limits: Sequence[str] = ()
    stands_alone: bool = False
    highlights: Sequence[tuple[str, str]] = ()
    meaning: Sequence[str] = ()
    verdicts: Mapping[bool, str] = field(default_factory=dict)
