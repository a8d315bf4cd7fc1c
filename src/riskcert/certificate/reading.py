"""How a table was read, kept in the certificate so that `verify --data` reads it the same way."""

import heapq
from typing import Literal

from riskcert.certificate.records import Count, Record


class ReadOptions(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What the user chose, and nothing that was found in the files or that names them.

    Each field is the command-line flag of the same name; `loss_range` is `--range`.
    """

    direction: Literal["losses", "scores"] | None = None
    loss_range: tuple[float, float] | None = None
    missing: Literal["refuse", "worst"] = "refuse"
    cluster: str | None = None
    repeats: Literal["mean", "all"] | None = None
    id: tuple[str, ...] = ()
    candidate: tuple[str, ...] = ()
    value: str | None = None
    label: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    header: bool | None = None
    totals: Literal["skip", "keep"] | None = None
    files: Literal["parts", "candidates"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    task: tuple[str, ...] = ()
    metric: str | None = None
    filter: str | None = None
    only: tuple[str, ...] = ()
    strict: bool = False
    manifest: str | None = None


class Columns(Record, frozen=True):
    """The columns of a table whose cells were certified, and those that had no part in it.

    A certificate names the first of each in sorted order, and counts the rest.
    """

    used: tuple[str, ...]
    left_out: tuple[str, ...] = ()
    more_used: Count = 0
    more_left_out: Count = 0

    def abridged(self, most: int = 100) -> "Columns":
        used, left_out = (tuple(heapq.nsmallest(most, each)) for each in (self.used, self.left_out))
        return Columns(
            used, left_out, len(self.used) - len(used), len(self.left_out) - len(left_out)
        )
