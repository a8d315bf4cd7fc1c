"""Which tasks are read, and which results are of one example: those that were asked the same."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations
from typing import Any

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.messages import counted, listed, quoted
from riskcert.readers.harness.runs import Log, Run

_NEARLY_ALL = 0.9
_FEWEST_CLUES = 10


def chosen_runs(
    logs: list[Log], read: Callable[[Log], Iterable[Run]], options: ReadOptions
) -> list[Run]:
    """Tasks that ask the same questions become candidates, and others are pooled."""

    def runs_of(chosen: Iterable[Log]) -> list[Run]:
        runs = [run for log in chosen for run in read(log)]
        return _identified_by(options.id, runs) if options.id else runs

    def fits(log: Log, name: str) -> bool:
        return name in (log.task, *(log.groups or ())) or fnmatchcase(log.task, name)

    tasks, is_suite = sorted({log.task for log in logs}), logs[0].groups is not None
    groups = sorted({group for log in logs for group in log.groups or ()})
    by_task = "task" in options.labels and len(tasks) > 1
    wanted = (
        options.task
        or ["*"] * by_task
        or [n for n in tasks + groups if all(fits(log, n) for log in logs)]
    )
    if wanted and all(any(fits(log, name) for log in logs) for name in wanted):
        runs = runs_of(log for log in logs if any(fits(log, name) for name in wanted))
        if options.files == "parts" or by_task or not _ask_the_same(runs):
            return runs
        if is_suite and not options.files:
            raise InputError(
                f"The tasks {listed(sorted({run.task for run in runs}))} ask the same questions, "
                "so pooling would count each again. Choose one with --task, compare them with "
                "--files candidates, or average them with --files parts."
            )
        return _as_candidates(runs)
    with suppress(InputError):  # the choice of a task comes before that of its metric
        if not (wanted or is_suite or options.files == "parts") and _ask_the_same(
            runs := runs_of(logs)
        ):
            return _as_candidates(runs)
    raise InputError(
        f"The logs hold the tasks {listed(groups + tasks, 20)}. Choose one with --task. To certify "
        "the mean over the examples of several, repeat it or give a pattern such as --task '*'."
    )


def _as_candidates(runs: list[Run]) -> list[Run]:
    return [replace(run, task="", settings=({"task": run.task}, *run.settings)) for run in runs]


def field_values(runs: list[Run], name: str, flag: str) -> Iterator[Any]:
    """Row by row. A missing result may have lost its fields, but not all of its example have."""
    rows = [
        (run, each, {"task": run.task, "id": each.example, "input": each.asked, **each.fields})
        for run in runs
        for each in run.outcomes
    ]
    known = {
        (r.task, e.example): own[name] for r, e, own in rows if own.get(name) not in (None, "")
    }
    for run, each, own in rows:
        if (run.task, each.example) not in known:
            raise InputError(
                f"There is no field {quoted(name)} for {flag} at {each.place} of {run.source.name}."
                f" Its fields are: {listed(own, 20)}."
            )
        yield known[run.task, each.example] if own.get(name) is None else own[name]


def _identified_by(names: tuple[str, ...], runs: list[Run]) -> list[Run]:
    rows = zip(*(field_values(runs, name, "--id") for name in names), strict=True)
    keys = (" / ".join(map(str, row)) for row in rows)
    return [
        replace(
            run, outcomes=[e._replace(example=(k := next(keys)), asked=k) for e in run.outcomes]
        )
        for run in runs
    ]


def _questions(run: Run) -> dict[str, str]:
    return {each.example: each.asked for each in run.outcomes if each.asked}


def _asked_twice(runs: list[Run]) -> set[str]:
    """Under two ids of one run, so that it takes the id to tell the examples apart."""
    return {q for run in runs for q, n in Counter(_questions(run).values()).items() if n > 1}


def _ask_the_same(runs: list[Run]) -> bool:
    twice = _asked_twice(runs)
    asked: dict[str, set[str]] = {}
    for run in runs:
        asked.setdefault(run.task, set()).update(set(_questions(run).values()) - twice)
    every = len(set().union(*asked.values()))
    return len(asked) > 1 and all(len(own) > _NEARLY_ALL * every for own in asked.values())


def joined(runs: list[Run], options: ReadOptions) -> tuple[list[Run], list[str]]:
    """The runs with one id for each question, and the doubts about that."""
    twice, questions = _asked_twice(runs), [_questions(run) for run in runs]
    first_with_id: dict[tuple[str, str], int] = {}
    held = [set(own.values()) - twice for own in questions]
    home: dict[str, tuple[str, str]] = {}
    for at, run in enumerate(runs):
        for example, asked in questions[at].items():
            first = first_with_id.setdefault((run.task, example), at)
            other = questions[first][example]
            if other != asked and not (asked in held[first] and other in held[at]):  # shuffled
                raise InputError(
                    f"Example {quoted(example)} asks one thing in {runs[first].source.name} and "
                    f"another in {run.source.name}. Run every candidate on the same questions. If "
                    "only the wording differs, join them by their ids with --id 'id'."
                )
            if asked not in twice:
                home.setdefault(asked, (run.task, example))

    def renamed(run: Run, own: dict[str, str]) -> Run:
        homes = (home.get(own.get(e.example, ""), (run.task, e.example)) for e in run.outcomes)
        keys = (f"{task}: {example}" if task else example for task, example in homes)
        return replace(run, outcomes=[e._replace(example=next(keys)) for e in run.outcomes])

    doubts = [
        f"A log of {quoted(run.candidate)} has {counted(len(set(own.values())), 'different input')}"
        f" under {len(own):,} ids, and each id counts as an example. Make equal inputs repeats "
        "with --id 'input', or confirm the ids with --id 'task' --id 'id'."
        for run, own in zip(runs, questions, strict=True)
        if len(set(own.values())) < _NEARLY_ALL * len(own)
    ][:1]
    shared = {q for r, own in zip(runs, held, strict=True) for q in own if home[q][0] != r.task}
    if options.by == "task":  # no claim then counts a question twice
        return list(map(renamed, runs, questions)), doubts
    if shared and options.files != "parts":
        doubts.append(
            f"The pooled tasks share {counted(len(shared), 'question')}, each counted once with "
            "the mean of its results. Confirm that with --files parts, or narrow --task."
        )
    elif not shared and not options.id:
        for text in list(_alike(runs))[:1]:
            if "task" in options.labels:
                raise InputError(text)
            doubts.append(text)
    return list(map(renamed, runs, questions)), doubts


def _alike(runs: list[Run]) -> Iterator[str]:
    for one, other in combinations({run.task: run for run in runs}.values(), 2):
        for ours, theirs in zip(one.clues, other.clues, strict=False):
            if len(ours & theirs) >= max(_FEWEST_CLUES, _NEARLY_ALL * min(len(ours), len(theirs))):
                yield (
                    f"The tasks {quoted(one.task)} and {quoted(other.task)} seem to put the same "
                    "questions in other words, and pooling counts each twice. Name the field that "
                    "identifies a question with --id, or keep them apart with "
                    "--id 'task' --id 'id'."
                )
