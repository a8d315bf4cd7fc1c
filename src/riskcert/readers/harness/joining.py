"""From the runs in some logs to one table: a candidate for each run, joined on the example."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import Assumption, Scale
from riskcert.errors import InputError
from riskcert.evidence.blocks import checked_scale, to_block
from riskcert.evidence.table import LossTable
from riskcert.readers.columns.roles import Layout
from riskcert.readers.formats.frames import cells_series
from riskcert.readers.harness.runs import Log, Outcome, Run, well_formed
from riskcert.readers.sheets import Partition, series_reader
from riskcert.readers.units.batches import Passes, Reading
from riskcert.readers.units.reduction import units_table
from riskcert.readers.wording import COUNT_AS_WORST, counted, listed, quoted

_TABLE_OPTIONS = ("id", "candidate", "value", "label", "ignore", "keep")


@dataclass(frozen=True)
class _Entry:
    log: Log
    run: Run


def logs_table(logs: list[Log], options: ReadOptions, notes: list[str]) -> LossTable:
    _check_options(logs, options)
    entries = []
    for log in _of_chosen_tasks(logs, options.task):
        with well_formed(log.source, log.harness):
            entries += [_Entry(log, run) for run in log.runs()]
    scale = _scale(entries, options)
    entries = entries if options.files == "parts" else _told_apart(entries)
    for entry in entries:
        _check_values(entry, scale, options)
    _check_same_examples(entries)
    notes = [*notes, *(note for entry in entries for note in _notes(entry, scale))]

    columns = _columns(_with_absent(entries), options.cluster)
    layout = Layout(
        header=("example", "candidate", entries[0].run.measure, options.cluster or ""),
        id=(0,),
        candidate=(1,),
        values=(2,),
        cluster=3 if options.cluster else None,
    )
    part = Partition(entries[0].log.source.name, series_reader(columns, 1))
    table = units_table(Passes([(part, Reading(layout, scale, options))]), notes)
    return replace(table, assumptions=(*_assumptions(entries, options), *table.assumptions))


def _check_options(logs: list[Log], options: ReadOptions) -> None:
    first = logs[0]
    for other in logs:
        if other.harness != first.harness:
            raise InputError(
                f"{first.source.name} is a log of {first.harness} and {other.source.name} one of "
                f"{other.harness}, so their examples do not match. Give logs of one harness."
            )
    for name in _TABLE_OPTIONS:
        if getattr(options, name):
            raise InputError(
                f"--{name} names a column of a table, but {first.source.name} is a log of "
                f"{first.harness}. Choose from it with --task, --metric or --filter."
            )


def _of_chosen_tasks(logs: list[Log], wanted: tuple[str, ...]) -> list[Log]:
    tasks = sorted({log.task for log in logs})
    fitting = [
        [task for task in tasks if task == each or fnmatchcase(task, each)] for each in wanted
    ]
    if not all(fitting) or (not wanted and len(tasks) > 1):
        raise InputError(
            f"The logs hold the tasks {listed(tasks, 20)}. Choose one with --task. To certify the "
            "mean over the examples of several, repeat it or give a pattern such as --task '*'."
        )
    chosen = {task for found in fitting for task in found} or tasks
    return [log for log in logs if log.task in chosen]


def _scale(entries: list[_Entry], options: ReadOptions) -> Scale:
    measures = sorted({entry.run.measure for entry in entries})
    if len(measures) > 1:
        raise InputError(
            f"The logs measure different things: {listed(measures)}. Give logs of one measure."
        )
    higher = {entry.run.higher_is_better for entry in entries} - {None}
    higher |= {options.direction == "scores"} if options.direction else set()
    if not higher:
        raise InputError(
            f"The logs do not say which way {quoted(measures[0])} is better. Give --scores if "
            "higher is, or --losses if lower is."
        )
    if len(higher) > 1:
        raise InputError(
            f"The logs themselves say which way {quoted(measures[0])} is better, and they disagree "
            "with the direction given or with each other. Leave out --scores and --losses."
        )
    return checked_scale(options.loss_range, scores=bool(higher.pop()))


def _told_apart(entries: list[_Entry]) -> list[_Entry]:
    """Two runs of one model on one task are two candidates, since either could be picked."""
    runs = Counter((entry.run.candidate, entry.log.task) for entry in entries)
    shared = {candidate for (candidate, _), count in runs.items() if count > 1}
    for marks in (
        [entry.log.source.path.parent.name for entry in entries],
        [entry.run.stamp for entry in entries],
        [f"{entry.log.source.name} {entry.run.stamp}" for entry in entries],
    ):
        renamed = [
            replace(entry, run=replace(entry.run, candidate=f"{entry.run.candidate} ({mark})"))
            if entry.run.candidate in shared
            else entry
            for entry, mark in zip(entries, marks, strict=True)
        ]
        if len({(entry.run.candidate, entry.log.task) for entry in renamed}) == len(entries):
            break
    return renamed


def _missing(run: Run) -> str:
    problems = Counter(outcome.problem for outcome in run.outcomes if outcome.is_missing)
    problems += Counter({"rows are missing from the file": run.absent})
    return ", ".join(f"{count:,} {problem}" for problem, count in problems.items())


def _check_values(entry: _Entry, scale: Scale, options: ReadOptions) -> None:
    run = entry.run
    if not run.outcomes and not run.absent:
        raise InputError(f"{entry.log.source.name} holds no results. Give a log that does.")
    values = np.array([outcome.value for outcome in run.outcomes]).reshape(-1, 1)
    to_block(values, scale, allow_missing=True, locate=lambda row, _: run.outcomes[row].place)
    if options.missing == "refuse" and (missing := _missing(run)):
        first = [f" The first is {each.place}." for each in run.outcomes if each.is_missing][:1]
        raise InputError(
            f"{entry.log.source.name} lacks results of {quoted(run.candidate)}: of "
            f"{len(run.outcomes) + run.absent:,}, {missing}.{''.join(first)} Leaving them out "
            f"could flatter it. Run them again, or {COUNT_AS_WORST}. ({' '.join(run.notes)})"
        )


def _check_same_examples(entries: list[_Entry]) -> None:
    seen: dict[tuple[str, str], Outcome] = {}
    for entry in entries:
        for outcome in entry.run.outcomes:
            if outcome.content is not None:
                first = seen.setdefault((entry.log.task, outcome.example), outcome)
                if first.content != outcome.content:
                    raise InputError(
                        f"Document {outcome.example} differs between {first.place} and "
                        f"{outcome.place}. Run every candidate on the same version of the task."
                    )


def _notes(entry: _Entry, scale: Scale) -> Iterator[str]:
    log, run = entry.log, entry.run
    worst = scale.low if scale.scores else scale.high
    failed = sum(outcome.value == worst for outcome in run.outcomes)
    yield (
        f"{log.source.name} ({log.harness}): {quoted(run.candidate)} has "
        f"{counted(len(run.outcomes), 'row')}, {failed:,} failed, {_missing(run) or '0 missing'}."
    )
    yield from (f"  {note}" for note in run.notes)
    if run.limited:
        yield "  The run took only the task's first examples, which are not a random sample."


def _with_absent(entries: list[_Entry]) -> list[_Entry]:
    """Give a task as many examples as any run announced. The join counts the rest as missing."""
    known: dict[str, set[str]] = {}
    for entry in entries:
        known.setdefault(entry.log.task, set()).update(each.example for each in entry.run.outcomes)
    filled = []
    for entry in entries:
        own, examples = {each.example for each in entry.run.outcomes}, known[entry.log.task]
        if entry.run.absent:
            examples |= {
                f"(absent {at})" for at in range(len(examples), len(own) + entry.run.absent)
            }
            place = f"a row missing from {entry.log.source.name}"
            lacking = [Outcome(each, math.nan, place) for each in sorted(examples - own)]
            entry = replace(entry, run=replace(entry.run, outcomes=entry.run.outcomes + lacking))
        filled.append(entry)
    return filled


def _columns(entries: list[_Entry], cluster: str | None) -> list[pl.Series]:
    """Example, candidate, value and cluster. Ids restart in each task, so the task is in the id."""
    rows = [(entry, outcome) for entry in entries for outcome in entry.run.outcomes]
    examples = [
        f"{entry.log.task}: {each.example}" if entry.log.task else each.example
        for entry, each in rows
    ]
    columns = [
        cells_series(examples),
        cells_series(entry.run.candidate for entry, _ in rows),
        pl.Series([outcome.value for _, outcome in rows], dtype=pl.Float64),
    ]
    if not cluster:
        return columns
    fields = [
        ({"task": entry.log.task} if entry.log.task else {}) | dict(each.fields)
        for entry, each in rows
    ]
    # A result that is missing may have lost its fields, but another of its example may have them.
    clusters = {
        example: own[cluster]
        for example, own in zip(examples, fields, strict=True)
        if own.get(cluster) is not None
    }
    for example, own, (_, outcome) in zip(examples, fields, rows, strict=True):
        if example not in clusters:
            raise InputError(
                f"There is no field {quoted(cluster)} for --cluster at {outcome.place}. Its "
                f"fields are: {listed(own, 20) or 'none'}."
            )
    values = (
        clusters[example] if own.get(cluster) is None else own[cluster]
        for example, own in zip(examples, fields, strict=True)
    )
    return [*columns, cells_series(values)]


def _assumptions(entries: list[_Entry], options: ReadOptions) -> Iterator[Assumption]:
    tasks = sorted({entry.log.task for entry in entries} - {""})
    where = f" on {listed(tasks)}" if tasks else ""
    yield Assumption(
        "declared",
        f"The measure, {quoted(entries[0].run.measure)}{where}, was chosen before the results "
        "were seen.",
    )
    if len(tasks) > 1 and not options.cluster:
        yield Assumption(
            "checked",
            f"The examples of {len(tasks)} tasks were pooled. The risk is the mean over examples, "
            "in which larger tasks weigh more, not the mean over tasks.",
        )
    if any(entry.run.limited for entry in entries):
        yield Assumption(
            "declared", "The task's first examples, which alone were run, are like a random sample."
        )
