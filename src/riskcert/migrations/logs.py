"""Harness logs as certificates of formats 1 and 2 read them.

A table's hash depends on the name of every candidate, and a certificate lists only some. So the
names that those releases gave are made again here, just as they were.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from riskcert.certificate.reading import ReadOptions
from riskcert.migrations.certificates import habits_of

_SECRET = r"(?i).*(api_?key|secret|password|headers)|(.*_)?token"


class LoggedRun(NamedTuple):
    """What a name was made from. `given` is the log's path as the user gave it."""

    name: str
    task: str
    settings: Sequence[Mapping[str, Any]]
    stamp: str
    path: Path
    given: str


class EarlierReading(ReadOptions, frozen=True, kw_only=True):
    """Options under which logs are read as they were for an old certificate. It is never saved.

    Tasks keep their logged names, ids are taken at their word, and formats that have since gained
    a reader of their own are tables.
    """

    by_settings: bool = True
    unknown_formats: ClassVar = "JUnit XML", "BFCL", "tau-bench", "Harbor"

    def names(self, runs: list[LoggedRun]) -> list[str]:
        """Of each run's candidate."""
        named = runs
        for tier in range(max(len(run.settings) for run in runs) if self.by_settings else 0):
            named = _by_settings(named, tier)
        return min(_by_place(named), _by_place(runs), key=lambda names: len(set(names)))


def as_issued(options: ReadOptions, certificate: Any) -> ReadOptions:
    """The options with which to read the certificate's data again."""
    habits = habits_of(certificate)
    if not habits.unsettled_doubts:
        return options
    fields = msgspec.structs.asdict(options)
    fields["by_settings"] = not habits.former_names
    return EarlierReading(**fields)


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _by_settings(runs: list[LoggedRun], tier: int) -> list[LoggedRun]:
    settings = [run.settings[tier] if tier < len(run.settings) else {} for run in runs]
    first: dict[tuple[str, str], Mapping[str, Any]] = {}
    differing: dict[str, set[str]] = {run.name: set() for run in runs}
    for run, own in zip(runs, settings, strict=True):
        other = first.setdefault((run.name, run.task), own)
        differing[run.name] |= {key for key in {*own, *other} if own.get(key) != other.get(key)}

    def named(run: LoggedRun, own: Mapping[str, object]) -> LoggedRun:
        keys = sorted(key for key in differing[run.name] if not re.fullmatch(_SECRET, key))
        mark = ", ".join(f"{key}={_tidy(str(own.get(key, 'default'))[:40])}" for key in keys)
        whole = mark if len(differing) == 1 else f"{run.name} ({mark})"
        return run._replace(name=whole) if mark else run

    return list(map(named, runs, settings))


def _by_place(runs: list[LoggedRun]) -> list[str]:
    counts = Counter((run.name, run.task) for run in runs)
    shared = {name for (name, _), count in counts.items() if count > 1}
    paths = [run.path.parts for run in runs if run.name in shared]
    common = set(paths[0]).intersection(*paths) if paths else set()

    def names(run: LoggedRun) -> Iterator[str]:
        yield f"{run.name} ({run.path.parent.name})"
        yield f"{run.name} ({run.stamp})"
        own = "/".join(part for part in run.path.parts if part not in common)
        yield own if run.name in run.path.parts and own else f"{run.name} ({own})"
        yield f"{run.name} ({run.given} {run.stamp})"

    options = ([*names(run)] if run.name in shared else [run.name] * 4 for run in runs)
    for choice in zip(*options, strict=True):
        if len(set(zip(choice, (run.task for run in runs), strict=True))) == len(runs):
            break
    return list(map(_tidy, choice))
