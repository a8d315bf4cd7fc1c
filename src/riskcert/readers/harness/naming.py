"""The candidates' names. Two runs of one model on one task are two: either could be picked."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from riskcert.readers.harness.runs import Run
from riskcert.readers.sheets import tidy_name

# Names go into certificates, which are passed around.
_SECRET = r"(?i).*(api_?key|secret|password|headers)|(.*_)?token"


def told_apart(runs: list[Run]) -> tuple[list[Run], dict[str, str], dict[str, str]]:
    """The runs under their names, then a table's `aliases` and `former_names`."""
    named = runs
    for tier in range(max(len(run.settings) for run in runs)):
        named = _by_settings(named, tier)
    # Settings that vary from task to task would cut a pooled candidate into pieces.
    placed = _by_place(runs)
    named = min(_by_place(named), placed, key=lambda each: len({run.candidate for run in each}))
    former = {new.candidate: old.candidate for new, old in zip(named, placed, strict=True)}
    meanings: dict[str, set[str]] = {}
    for run in named:
        for alias in (*_aliases(run), former[run.candidate]):
            meanings.setdefault(alias, set()).add(run.candidate)
    return named, {alias: min(own) for alias, own in meanings.items() if len(own) == 1}, former


def _aliases(run: Run) -> Iterator[str]:
    path = Path(os.path.realpath(run.source.path))
    yield from map(str, (path, *path.parents, path.with_name(f"results_{run.stamp}.json")))
    yield from (str(tier["task"]) for tier in run.settings[:1] if "task" in tier)


def _by_settings(runs: list[Run], tier: int) -> list[Run]:
    """Such as prompt=cot, after the model's name only if there are several models."""
    settings = [run.settings[tier] if tier < len(run.settings) else {} for run in runs]
    first: dict[tuple[str, str], int] = {}
    differing: dict[str, set[str]] = {run.candidate: set() for run in runs}
    for at, (run, own) in enumerate(zip(runs, settings, strict=True)):
        other = settings[first.setdefault((run.candidate, run.task), at)]
        differing[run.candidate] |= {
            key for key in {*own, *other} if own.get(key) != other.get(key)
        }

    def name(run: Run, own: Mapping[str, object]) -> Run:
        keys = sorted(key for key in differing[run.candidate] if not re.fullmatch(_SECRET, key))
        mark = ", ".join(f"{key}={tidy_name(str(own.get(key, 'default'))[:40])}" for key in keys)
        whole = mark if len(differing) == 1 else f"{run.candidate} ({mark})"
        return replace(run, candidate=whole) if mark else run

    return list(map(name, runs, settings))


def _by_place(runs: list[Run]) -> list[Run]:
    """By the first of folder, stamp and path that tells them all apart."""
    counts = Counter((run.candidate, run.task) for run in runs)
    shared = {candidate for (candidate, _), count in counts.items() if count > 1}
    paths = [run.source.path.parts for run in runs if run.candidate in shared]
    common = set(paths[0]).intersection(*paths) if paths else set()

    def names(run: Run) -> Iterator[str]:
        name, path = run.candidate, run.source.path
        yield f"{name} ({path.parent.name})"
        yield f"{name} ({run.stamp})"
        own = "/".join(part for part in path.parts if part not in common)
        yield own if name in path.parts and own else f"{name} ({own})"
        yield f"{name} ({run.source.name} {run.stamp})"

    options = ([*names(run)] if run.candidate in shared else [run.candidate] * 4 for run in runs)
    for choice in zip(*options, strict=True):
        if len(set(zip(choice, (run.task for run in runs), strict=True))) == len(runs):
            break
    return [replace(run, candidate=tidy_name(name)) for run, name in zip(runs, choice, strict=True)]
