"""How a table was read, kept in the certificate so that `verify --data` reads it the same way."""

from typing import Literal

from riskcert.certificate.records import Record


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


class Columns(Record, frozen=True):
    """The columns of a table whose cells were certified, and those that had no part in it."""

    used: tuple[str, ...]
    left_out: tuple[str, ...] = ()
