"""How a table was read, kept in the certificate so that `verify --data` reads it the same way."""

import heapq
from typing import Annotated, Literal

from msgspec import Meta

from riskcert.certificate.records import Count, Record, Scale

CANDIDATE = "{candidate}"

Assumed = Literal["random-sample", "complete", "independent", "rows-right", "judge-unseen"]
"""What a user can declare to settle a doubt. Each is the premise `assumed-NAME`."""


class Measure(Record, frozen=True, kw_only=True, omit_defaults=True):
    """A further result of the same rows. What is null is as it is for the table's own results.

    `value` is a column, or a log's metric or field. In a wide table, {candidate} in it stands for
    each candidate's name. With `at_most` or `at_least`, a result is a pass if it is within them.
    A `raw` measure is any number, and is not made a loss.
    """

    value: str | None = None
    direction: Literal["losses", "scores"] | None = None
    loss_range: tuple[float, float] | None = None
    at_most: float | None = None
    at_least: float | None = None
    missing: Literal["refuse", "worst"] | None = None
    repeats: Literal["mean", "all"] | None = None
    pass_at: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    raw: bool = False

    @property
    def has_cutoff(self) -> bool:
        return self.at_most is not None or self.at_least is not None

    @property
    def reduces_runs(self) -> bool:
        """Whether it has its own rule for repeats, in place of the table's."""
        return bool(self.pass_at or self.repeats)

    def scale(self, own: Scale) -> Scale:
        """Its range and direction, given those of the table's `own` results."""
        if self.has_cutoff:
            return Scale(scores=True)
        low, high = self.loss_range or (own.low, own.high)
        return Scale(low, high, self.direction == "scores" if self.direction else own.scores)


def confidence_measure(column: str) -> Measure:
    """No rule for missing results can stand in for a confidence."""
    return Measure(value=column, raw=True, missing="refuse")


class ReadOptions(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What the user chose, and nothing that was found in the files or that names them.

    Each field is the command-line flag of the same name; `loss_range` is `--range`. The last
    three follow from the questions asked: the columns whose text `labels` each unit, the further
    `measures`, and the label `by` which all questions are sliced, so that ids may recur in slices.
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
    judge: str | None = None
    labels: tuple[str, ...] = ()
    measures: tuple[Measure, ...] = ()
    by: str | None = None
    assume: tuple[Assumed, ...] = ()
    named: tuple[str, ...] = ()

    @property
    def names_fields(self) -> bool:
        """Whether a log's reader must keep each example's fields."""
        return bool(self.cluster or self.id or self.manifest or self.labels or self.measures)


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
