"""How a table was read, kept in the certificate so that `verify --data` reads it the same way."""

from typing import Literal

from riskcert.certificate.records import Record


class ReadOptions(Record, frozen=True, kw_only=True, omit_defaults=True):
    direction: Literal["losses", "scores"] | None = None
    loss_range: tuple[float, float] | None = None
    missing: Literal["refuse", "worst"] = "refuse"
