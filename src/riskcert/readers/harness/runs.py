"""What every harness's reader yields, and the helpers that they share."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from riskcert.errors import InputError
from riskcert.messages import listed, quoted
from riskcert.readers.formats.documents import json_values
from riskcert.readers.formats.sources import Source

ACCURACIES = r"acc(_.*)?|.*_acc|(.*_)?exact_match|em|f1(_score)?|pass(@|_at_)\d+|math_verify"
STAMP = r"\d{4}-\d\d-\d\dT[\d.-]+"
READ_BESIDE = rf".*_{STAMP}\.jsonl?|(run_spec|stats|run_metadata)\.json"
"""The names of the files that are read with a log, whether or not they were given."""

_GENERIC_NAMES = ("results", "report", "per_instance_details", "eval_results")


class Outcome(NamedTuple):
    """One result. Where `scores` lack the chosen metric, `problem` says why."""

    example: str
    place: str
    scores: Mapping[str, Any]
    problem: str = "unscored"
    fields: Mapping[str, Any] = {}  # what --cluster and --id may name
    asked: str | None = None  # a digest of the question, where the log has it


class Metric(NamedTuple):
    higher_is_better: bool | None = True  # None where the log does not say
    reported: Any = None  # the harness's own mean


@dataclass(frozen=True)
class Run:
    """One candidate on one task."""

    source: Source
    candidate: str
    outcomes: list[Outcome]
    metrics: Mapping[str, Metric]
    metric: str = ""  # the default, if there is one, and later the chosen one
    filter: str = "none"
    task: str = ""  # filled in from the log
    settings: Sequence[Mapping[str, Any]] = ()  # what may tell it from a rerun, plainest first
    stamp: str = ""
    absent: int = 0  # examples that the log announces without naming them
    errors_as_zero: bool = False  # in the harness's own mean
    limited: bool = False  # to the task's first examples
    clues: Sequence[set[Any]] = ()  # shared by tasks that put the same questions in other words
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()


class Log(NamedTuple):
    """A file that a harness wrote. It is read only if its task is chosen."""

    source: Source
    runs: Callable[[], Iterable[Run]]
    task: str = ""
    groups: tuple[str, ...] | None = None  # those that hold the task, if tasks run as a suite
    companions: str = ""  # a pattern for the names of other files that belong with it
    job: str = ""  # shared by a run and its retries
    started: str = ""
    finished: bool = True


def choose(source: Source, what: str, available: Iterable[str], wanted: str, task: str) -> str:
    """The only metric or filter, or the first of "TASK=NAME,NAME,..." that the task has."""
    names = list(dict.fromkeys(available))
    if not names:
        raise InputError(f"{source.name} holds no scores. Score the run, then give its log.")
    items = [item.strip().rpartition("=") for item in wanted.split(",") if item]
    meant = [name for pattern, _, name in items if pattern and fnmatchcase(task, pattern)]
    meant = meant or [name for pattern, _, name in items if not pattern]
    if found := [name for name in (wanted, *meant) if name in names]:
        return found[0]
    if len(names) == 1 and (not meant or names == ["none"]):
        return names[0]
    lacks = f"no {what} {quoted(wanted)}, only " if meant else ""
    raise InputError(
        f"{source.name} has {lacks}the {what}s {listed(names, 20)}. Choose one with --{what}, "
        "without looking at the results; if you did look, count each in --tried."
        + (f" Pooled tasks can each have their own: --{what} 'TASK=NAME'." if task else "")
    )


def has_keys(record: Any, keys: str) -> bool:
    return isinstance(record, dict) and all(key in record for key in keys.split())


def digest(*content: Any) -> str:
    """The same whatever the order of an object's keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def answer_key(targets: Mapping[Any, Any]) -> set[Any]:
    """The ids with their right answers, unless one answer is so common as to say nothing."""
    commonest = max(Counter(map(str, targets.values())).values(), default=0)
    return {(at, str(each)) for at, each in targets.items() if commonest < 0.75 * len(targets)}


def name_by_path(source: Source) -> str:
    """The file's name, or that of its folder if every run's file is called the same."""
    names = (source.stem, *(each.name for each in source.path.parents))
    return next((n for n in names if n[:1] not in "." and n not in _GENERIC_NAMES), source.stem)


def beside(source: Source, name: str) -> Source:
    return Source(source.path.with_name(name), source.name.removesuffix(source.path.name) + name)


def values_beside(source: Source, name: str) -> list[Any]:
    """Those of a JSON file in the same folder, or none if it is not there."""
    other = beside(source, name)
    return list(json_values(other, None)) if other.path.is_file() else []
