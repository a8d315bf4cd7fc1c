"""What every harness reader yields, and the checks that they share."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from riskcert.errors import InputError
from riskcert.readers import limits
from riskcert.readers.formats.sources import Source
from riskcert.readers.wording import listed, quoted


@dataclass(frozen=True)
class Outcome:
    """One result. `value` is NaN if there is none, and `problem` then says why.

    `fields` are what --cluster may name. `content` is a hash of the example, where the log has one.
    """

    example: str
    value: float
    place: str
    problem: str = "unscored"
    fields: Mapping[str, Any] = field(default_factory=dict)
    content: str | None = None

    @property
    def is_missing(self) -> bool:
        return math.isnan(self.value)


@dataclass(frozen=True, kw_only=True)
class Run:
    """One candidate on one task. `stamp` tells apart runs of one model in one folder.

    `absent` counts results that the log announces without naming their examples. `higher_is_better`
    is None where the log does not say. A `limited` run took only the first examples of its task.
    """

    candidate: str
    measure: str
    outcomes: list[Outcome]
    stamp: str = ""
    absent: int = 0
    higher_is_better: bool | None = True
    limited: bool = False
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Log:
    """A file that a harness wrote. It is read only if its task is chosen."""

    harness: str
    source: Source
    task: str
    runs: Callable[[], list[Run]]


@contextmanager
def well_formed(source: Source, harness: str) -> Iterator[None]:
    """A field that is absent or of the wrong type refuses the file."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(
            f"{source.name} looks like a log of {harness}, but is not laid out like one ({fault}). "
            "Give the file as the harness wrote it, or export a table."
        ) from error


def choose(source: Source, what: str, available: Iterable[str], wanted: str | None) -> str:
    """The only one, or the one that --metric or --filter names."""
    names = list(dict.fromkeys(available))
    if not names:
        raise InputError(f"{source.name} holds no scores. Score the run, then give its log.")
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted in names:
        return str(wanted)
    lacks = "" if wanted is None else f"no {what} {quoted(wanted)}, only "
    raise InputError(
        f"{source.name} has {lacks}the {what}s {listed(names, 20)}. Choose one with --{what}, "
        "without looking at the results; if you did look, count each in --tried."
    )


def number(value: Any, place: str) -> float:
    """NaN for null."""
    if value is None:
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"The value {quoted(value)} at {place} is not a number, so it is no bounded score of "
            "one example. Choose another --metric, or export a table."
        ) from None


def check_announced(source: Source, absent: int) -> None:
    if absent > limits.UNBACKED_RESULTS:
        raise InputError(
            f"{source.name} announces {absent:,} more results than it holds, which is past the "
            "limit. Give the complete log."
        )


def figure_note(what: str, reported: Any, values: Sequence[float]) -> str:
    """The harness's own aggregate beside the same one recomputed."""
    mean = sum(values) / len(values) if values else math.nan
    if isinstance(reported, bool) or not isinstance(reported, int | float):
        return f"{what} is {mean:.6g}; the log has no figure of its own to check that against."
    if math.isclose(reported, mean, abs_tol=1e-6):
        return f"{what} is {mean:.6g}, as the harness reports."
    return f"MISMATCH: {what} is {mean:.6g} in these rows, but the harness reports {reported:.6g}."
