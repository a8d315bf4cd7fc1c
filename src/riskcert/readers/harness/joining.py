"""From runs to one table: their results are joined as the rows of a long table are."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import msgspec
import polars as pl

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import Scale
from riskcert.errors import InputError, refusal
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.table import LossTable
from riskcert.messages import Option, listed, quoted, say
from riskcert.migrations.logs import EarlierReading
from riskcert.readers.columns.roles import Layout
from riskcert.readers.formats.frames import cells_series
from riskcert.readers.harness.checks import checked_runs, values_of
from riskcert.readers.harness.naming import told_apart
from riskcert.readers.harness.questions import field_values, joined
from riskcert.readers.harness.runs import Outcome, Run, unless_assumed
from riskcert.readers.manifest import load_manifest
from riskcert.readers.rows.batches import Passes, Reading
from riskcert.readers.rows.reduction import units_table
from riskcert.readers.sheets import Partition, series_reader
from riskcert.text import named

_WEIGHT_FIELD = re.compile(
    r"((sample|sampling|survey|importance)_)?weight|ipw|propensity"
    r"|(sampling|inclusion)_prob(ability)?",
    re.IGNORECASE,
)


def runs_table(runs: list[Run], options: ReadOptions, harness: str, notes: list[str]) -> LossTable:
    runs, aliases = told_apart(runs, options)
    names = sorted({run.candidate for run in runs})
    # The certificate keeps the options, so a candidate's name stands in for its path or prompt.
    only = tuple(named(each, names, aliases) for each in options.only)
    options, used = msgspec.structs.replace(options, only=only), _only(names, only)
    runs = sorted((r for r in runs if r.candidate in used), key=lambda r: (r.task, r.candidate))
    scale, read, doubts = checked_runs(runs, options, harness)
    doubts += _unused_weights(runs, options)
    as_logged, (runs, about_questions) = runs, joined(runs, options)
    ids: dict[str, tuple[Any, ...]] = {}
    if options.manifest is not None:
        questions = len({each.example for run in runs for each in run.outcomes})
        runs, ids = _by_sealed_id(runs, as_logged, load_manifest(options.manifest).id)
        if len(ids) > questions and not options.cluster:
            text = "Sealed examples with equal inputs count as one cluster."
            doubts.append(Doubt(text, reading=(Option("cluster", "input"),)))
    if options.manifest is None or len({run.task for run in runs}) > 1:  # or it knows the absent
        runs = list(_with_absent(runs))

    part, reading = _long_table(runs, scale, options, ids)
    table = units_table(Passes([(part, reading)]), [*notes, *read])
    return replace(
        table,
        premises=(*_premises(runs, options), *table.premises),
        doubts=(*dict.fromkeys([*doubts, *about_questions]), *table.doubts),
        columns=Columns(table.names, tuple(sorted({*names} - used))) if options.only else None,
        aliases=aliases,
    )


def _unused_weights(runs: list[Run], options: ReadOptions) -> list[Doubt]:
    """A field that says that the examples were picked with unequal chances."""
    if options.weight_columns or isinstance(options, EarlierReading):
        return []
    seen: dict[str, set[float]] = {}
    for each in (each for run in runs for each in run.outcomes):
        for name, value in each.fields.items():
            if isinstance(value, int | float) and _WEIGHT_FIELD.fullmatch(name):
                seen.setdefault(name, set()).add(value)
    for name in sorted(name for name, values in seen.items() if len(values) > 1):
        cause = (
            f"The field {quoted(name)} looks like weights, as if the examples were picked with "
            "unequal chances."
        )
        remedy = say("Give certify, compare or gate {weight=name} and {max_weight=}", name=name)
        return unless_assumed("random-sample", options, cause, remedy)
    return []


def _long_table(
    runs: list[Run], scale: Scale, options: ReadOptions, ids: Mapping[str, tuple[Any, ...]]
) -> tuple[Partition, Reading]:
    """A row for each result, with a column for all that the options ask of it."""
    header: list[str] = []
    columns: list[pl.Series] = []

    def column(name: str, cells: Iterable[Any]) -> int:
        header.append(name)
        columns.append(cells_series(cells))
        return len(columns) - 1

    examples = [each.example for run in runs for each in run.outcomes]
    example = column("example", examples)
    candidate = column("candidate", (run.candidate for run in runs for _ in run.outcomes))
    value = column(runs[0].measure, (each for run in runs for each in values_of(run)))
    cluster = None
    if options.cluster:
        cluster = column(options.cluster, field_values(runs, options.cluster, "the clusters"))
    labels = {name: column(name, field_values(runs, name, "the slices")) for name in options.labels}
    weights = [column(e, field_values(runs, e, "the weights")) for e in options.weight_columns]
    measures = [
        column(each.value, _measured(runs, each.value, each.direction)) if each.value else value
        for each in options.measures
    ]
    width = max(map(len, ids.values()), default=0)
    own_ids = zip(*(ids.get(each, (each,) * width) for each in examples), strict=True)
    sealed_id = tuple(column("id", cells) for cells in own_ids)
    layout = Layout(
        header=tuple(header),
        id=(example, labels[options.by]) if options.by else (example,),
        labels=tuple(labels.values()),
        measures=tuple({value: at} for at in measures),
        candidate=(candidate,),
        values=(value,),
        cluster=cluster,
        weights=tuple(weights),
    )
    if len(options.importance) > 1 and len({run.candidate for run in runs}) == 1:
        layout = replace(layout, candidate=(), names=(runs[0].candidate,))  # each is a policy
    part = Partition(runs[0].source.name, series_reader(columns, 1))
    return part, Reading(layout, scale, options, sealed_id)


def _by_sealed_id(
    runs: list[Run], as_logged: list[Run], names: tuple[str, ...]
) -> tuple[list[Run], dict[str, tuple[Any, ...]]]:
    """The runs with one id of the data set for each example, and those ids.

    Some harnesses number examples anew, and keep the data set's id among their fields.
    """
    logged = [(run.task, each) for run in as_logged for each in run.outcomes]
    own = {(task, each.example): each.fields for task, each in logged if names[0] in each.fields}
    rows = (own.get((task, each.example), {names[0]: each.example}) for task, each in logged)
    ids: dict[str, tuple[Any, ...]] = {}

    def keyed(each: Outcome) -> Outcome:
        found = tuple(map(next(rows).get, names))
        if ids.setdefault(each.example, found) == found:
            return each
        ids[key := f"{each.example} {found}"] = found
        return each._replace(example=key)

    return [replace(run, outcomes=list(map(keyed, run.outcomes))) for run in runs], ids


def _only(names: list[str], wanted: tuple[str, ...]) -> set[str]:
    used = set()
    for each in wanted or ("*",):
        if not (found := {name for name in names if name == each or fnmatchcase(name, each)}):
            raise refusal(
                "{only=each} is none of the candidates {all}.", each=each, all=listed(names)
            )
        used |= found
    return used


def _measured(runs: list[Run], name: str, direction: str | None) -> list[object]:
    """A metric or a field, row by row. A crashed result has neither, and none is filled in."""
    rows = [{**each.fields, **each.scores} for run in runs for each in run.outcomes]
    if not any(name in row for row in rows):
        known = dict.fromkeys(key for row in rows for key in row)
        raise InputError(
            f"The logs have no metric or field {quoted(name)}. Choose from {listed(known, 20)}."
        )
    said = {run.metrics[name].higher_is_better for run in runs if name in run.metrics}
    if direction and (direction != "scores") in said:
        raise InputError(
            f"The logs say that {quoted(name)} is better the other way. Change its direction."
        )
    return [row.get(name) for row in rows]


def _with_absent(runs: list[Run]) -> Iterator[Run]:
    """Give a task as many examples as any run announced. The join counts the rest as missing."""
    known: dict[str, set[str]] = {}
    for run in runs:
        known.setdefault(run.task, set()).update(each.example for each in run.outcomes)
    for run in runs:
        own, examples = {each.example for each in run.outcomes}, known[run.task]
        prefix = run.task and f"{run.task}: "
        examples |= {f"{prefix}(absent {at})" for at in range(len(examples), len(own) + run.absent)}
        lacking = [Outcome(each, "a missing row", {}) for each in sorted(examples - own)]
        yield replace(run, outcomes=run.outcomes + lacking) if run.absent else run


def _premises(runs: list[Run], options: ReadOptions) -> Iterator[Premise]:
    tasks = sorted({run.task for run in runs} - {""})
    measure = listed(sorted({run.measure for run in runs}))
    measure += f" on {listed(tasks)}" if tasks else ""
    yield premise("measure-first", measure=measure)
    if len(tasks) > 1 and not options.cluster:
        yield premise("tasks-pooled", tasks=len(tasks))
