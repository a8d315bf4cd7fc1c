"""From runs to one table: their values are checked, then joined as the rows of a long table are."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import Scale
from riskcert.errors import InputError
from riskcert.evidence.blocks import checked_scale, to_block
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.table import LossTable, named
from riskcert.messages import counted, listed, quoted
from riskcert.readers import limits
from riskcert.readers.cells import as_identity, as_key, compound
from riskcert.readers.columns.roles import Layout
from riskcert.readers.formats.frames import cells_series
from riskcert.readers.harness.naming import told_apart
from riskcert.readers.harness.questions import field_values, joined
from riskcert.readers.harness.runs import Outcome, Run
from riskcert.readers.manifest import load_manifest, sealed_only
from riskcert.readers.rows.batches import Passes, Reading
from riskcert.readers.rows.reduction import units_table
from riskcert.readers.sheets import Partition, series_reader


def runs_table(runs: list[Run], options: ReadOptions, harness: str, notes: list[str]) -> LossTable:
    runs, aliases, former = (runs, {}, {}) if options.files == "parts" else told_apart(runs)
    names = sorted({run.candidate for run in runs})
    used = _only(names, aliases, options.only)
    runs = sorted((r for r in runs if r.candidate in used), key=lambda r: (r.task, r.candidate))
    scale, doubts = _scale(runs, options)
    for run in runs:
        counts, figure, agrees = _checked(run, scale, options)
        details = (f"{'' if agrees else 'MISMATCH: '}{figure}", *run.notes)
        notes += [f"{run.source.name} ({harness}): {counts}", *(f"  {each}" for each in details)]
        doubts += run.doubts
        if not agrees and not run.absent:
            doubts.append(
                f"For {quoted(run.candidate)}{run.task and f' on {quoted(run.task)}'}, {figure} "
                "Check --metric and --filter, and that the log is as the harness wrote it."
            )
    as_logged = runs
    runs, about_questions = joined(runs, options)
    runs = list(_with_absent(runs))

    columns = [
        cells_series(each.example for run in runs for each in run.outcomes),
        cells_series(run.candidate for run in runs for _ in run.outcomes),
        pl.Series([value for run in runs for value in _values(run)], dtype=pl.Float64),
    ]
    if options.cluster:
        columns.append(cells_series(field_values(runs, options.cluster, "--cluster")))
    labelled = range(len(columns), len(columns) + len(options.labels))
    columns += (cells_series(field_values(runs, n, "--by or --macro")) for n in options.labels)
    measured = [each.value or "" for each in options.measures]
    first_measure = len(columns)
    columns += (
        cells_series(_measured(runs, each.value, each.direction)) if each.value else columns[2]
        for each in options.measures
    )
    clustered = [options.cluster] if options.cluster else []
    layout = Layout(
        header=("example", "candidate", _measure(runs[0]), *clustered, *options.labels, *measured),
        id=(0, labelled[options.labels.index(options.by)]) if options.by else (0,),
        labels=tuple(labelled),
        measures=tuple({2: first_measure + at} for at in range(len(measured))),
        candidate=(1,),
        values=(2,),
        cluster=3 if options.cluster else None,
    )
    part = Partition(runs[0].source.name, series_reader(columns, 1))
    table = units_table(Passes([(part, Reading(layout, scale, options))]), notes)
    if options.manifest is not None:
        manifest = load_manifest(options.manifest)
        table = sealed_only(table, _ids(as_logged, manifest.id), manifest)
    return replace(
        table,
        premises=(*_premises(runs, options), *table.premises),
        doubts=(*map(Doubt, dict.fromkeys([*doubts, *about_questions])), *table.doubts),
        columns=Columns(table.names, tuple(sorted({*names} - used))) if options.only else None,
        aliases=aliases,
        former_names=former,
    )


def _ids(runs: list[Run], names: tuple[str, ...]) -> pl.Series:
    """Some harnesses number examples anew, and keep the data set's id among their fields."""
    own = {(r.task, e.example): e.fields for r in runs for e in r.outcomes if names[0] in e.fields}
    rows = [own.get((r.task, e.example), {names[0]: e.example}) for r in runs for e in r.outcomes]
    return compound([as_identity(as_key(cells_series(r.get(n) for r in rows))) for n in names])


def _only(names: list[str], aliases: dict[str, str], wanted: tuple[str, ...]) -> set[str]:
    used = set()
    for each in wanted or ("*",):
        meant = named(each, names, aliases)
        if not (found := {name for name in names if name == meant or fnmatchcase(name, each)}):
            raise InputError(f"--only {quoted(each)} is none of the candidates {listed(names)}.")
        used |= found
    return used


def _measure(run: Run) -> str:
    return run.metric if run.filter == "none" else f"{run.metric} ({run.filter})"


def _scale(runs: list[Run], options: ReadOptions) -> tuple[Scale, list[str]]:
    first: dict[str, str] = {}
    for run in runs:
        if first.setdefault(run.task, _measure(run)) != _measure(run):
            both = listed([first[run.task], _measure(run)])
            raise InputError(f"The logs measure different things: {both}. Give logs of one.")
    said = {run.metric: run.metrics[run.metric].higher_is_better for run in runs}
    higher = {run.metrics[run.metric].higher_is_better for run in runs} - {None}
    higher |= {options.direction == "scores"} if options.direction else set()
    if len(higher) > 1:
        raise InputError(
            f"The logs themselves say which way {listed(said)} is better, and they disagree "
            "with the direction given or with each other. Leave out --scores and --losses."
        )
    scores = higher != {False}
    doubts = [
        f"The log does not say which way {quoted(metric)} is better, and it was taken that "
        f"{'higher' if scores else 'lower'} is. Say which with --scores or --losses."
        for metric, known in said.items()
        if known is None and not options.direction
    ]
    return checked_scale(options.loss_range, scores=scores), doubts


def _values(run: Run) -> Iterator[float]:
    for each in run.outcomes:
        try:
            yield math.nan if (value := each.scores.get(run.metric)) is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"The value {quoted(value)} at {each.place} of {run.source.name} is not a number, "
                "so it is no bounded score of one example. Choose another --metric."
            ) from None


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


def _checked(run: Run, scale: Scale, options: ReadOptions) -> tuple[str, str, bool]:
    """Words for what was read and for its mean, and whether the harness's own mean agrees."""
    name, values = run.source.name, np.array([*_values(run)])
    if not run.outcomes and not run.absent:
        raise InputError(f"{name} holds no results. Give a log that does.")
    limits.check_announced(name, run.absent)
    places = [f"{each.place} of {name}" for each in run.outcomes]
    to_block(values.reshape(-1, 1), scale, allow_missing=True, locate=lambda row, _: places[row])
    gaps = np.flatnonzero(np.isnan(values))
    problems = Counter(run.outcomes[at].problem for at in gaps)
    problems += Counter({"rows are missing from the file": run.absent})
    missing = ", ".join(f"{count:,} {problem}" for problem, count in problems.items())
    figure, agrees = _figure(run, values.tolist())
    if missing and options.missing == "refuse":
        raise InputError(
            f"{name} lacks results of {quoted(run.candidate)}: of {len(values) + run.absent:,}, "
            f"{missing}.{''.join(f' The first is {places[at]}.' for at in gaps[:1])} Leaving them "
            f"out could flatter it. Run them again, or "
            "count missing results against the claim with --missing worst"
            f". ({figure})"
        )
    failed = np.count_nonzero(values == (scale.low if scale.scores else scale.high))
    counts = f"{counted(len(values), 'row')}, {failed:,} failed, {missing or '0 missing'}"
    return f"{quoted(run.candidate)} has {counts}.", figure, agrees


def _figure(run: Run, values: list[float]) -> tuple[str, bool]:
    """The harness's own mean beside the same one recomputed, and whether they agree."""
    if run.errors_as_zero:
        total, count = float(np.nansum(values)), len(values) + run.absent
        what = f"{_measure(run)} ({total:g} of {count}, errors as 0)"
    else:
        scored: dict[str, list[float]] = {}
        for each, value in zip(run.outcomes, values, strict=True):
            if not math.isnan(value):
                scored.setdefault(each.example, []).append(value)
        total, count = sum(sum(own) / len(own) for own in scored.values()), len(scored)
        what = f"{_measure(run)} on {counted(count, 'scored id')}"
    mean, reported = total / count if count else math.nan, run.metrics[run.metric].reported
    if isinstance(reported, bool) or not isinstance(reported, int | float):
        return f"{what} is {mean:.6g}; the log has no figure of its own to check against.", True
    if math.isclose(reported, mean, abs_tol=1e-6):
        return f"{what} is {mean:.6g}, as the harness reports.", True
    return f"{what} is {mean:.6g} in these rows, but the harness reports {reported:.6g}.", False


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
    measure = listed(sorted(set(map(_measure, runs)))) + (f" on {listed(tasks)}" if tasks else "")
    yield premise("measure-first", measure=measure)
    if len(tasks) > 1 and not options.cluster:
        yield premise("tasks-pooled", tasks=len(tasks))
    if any(run.limited for run in runs):
        yield Premise("first-examples")
