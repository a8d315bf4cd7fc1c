"""From runs to one table: their values are checked, then joined as the rows of a long table are."""

import math
import operator
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import Scale
from riskcert.errors import InputError, refusal
from riskcert.evidence.blocks import checked_scale, to_block
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.table import LossTable, named
from riskcert.messages import Option, counted, listed, quoted, say
from riskcert.migrations.logs import EarlierReading
from riskcert.readers import limits
from riskcert.readers.cells import as_identity, as_key, compound
from riskcert.readers.columns.roles import Layout
from riskcert.readers.formats.frames import cells_series
from riskcert.readers.harness.naming import told_apart
from riskcert.readers.harness.questions import field_values, joined
from riskcert.readers.harness.runs import Outcome, Run, unless_assumed
from riskcert.readers.manifest import load_manifest, sealed_only
from riskcert.readers.rows.batches import Passes, Reading
from riskcert.readers.rows.reduction import units_table
from riskcert.readers.sheets import Partition, series_reader


def runs_table(runs: list[Run], options: ReadOptions, harness: str, notes: list[str]) -> LossTable:
    runs, aliases = told_apart(runs, options)
    names = sorted({run.candidate for run in runs})
    # The certificate keeps the options, so a candidate's name stands in for its path or prompt.
    only = tuple(named(each, names, aliases) for each in options.only)
    options, used = msgspec.structs.replace(options, only=only), _only(names, only)
    runs = sorted((r for r in runs if r.candidate in used), key=lambda r: (r.task, r.candidate))
    scale, doubts = _scale(runs, options)
    for run in runs:
        counts, figure, agrees = _checked(run, scale, options)
        details = (f"{'' if agrees else 'MISMATCH: '}{figure}", *run.notes)
        notes += [f"{run.source.name} ({harness}): {counts}", *(f"  {each}" for each in details)]
        doubts += run.doubts
        if not agrees:
            remedy = say("Check {metric=}, {filter=} and that the log is as it was written")
            cause = f"In {run.source.name}, for {quoted(run.candidate)}, {figure}"
            doubts += unless_assumed("rows-right", options, cause, remedy)
    doubts += _cluster_doubts(runs, options)
    as_logged = runs
    runs, about_questions = joined(runs, options)
    runs = list(_with_absent(runs))

    columns = [
        cells_series(each.example for run in runs for each in run.outcomes),
        cells_series(run.candidate for run in runs for _ in run.outcomes),
        pl.Series([value for run in runs for value in _values(run)], dtype=pl.Float64),
    ]
    if options.cluster:
        columns.append(cells_series(field_values(runs, options.cluster, "the clusters")))
    labelled = range(len(columns), len(columns) + len(options.labels))
    columns += (cells_series(field_values(runs, n, "the slices")) for n in options.labels)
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
        doubts=(*dict.fromkeys([*doubts, *about_questions]), *table.doubts),
        columns=Columns(table.names, tuple(sorted({*names} - used))) if options.only else None,
        aliases=aliases,
    )


def _ids(runs: list[Run], names: tuple[str, ...]) -> pl.Series:
    """Some harnesses number examples anew, and keep the data set's id among their fields."""
    own = {(r.task, e.example): e.fields for r in runs for e in r.outcomes if names[0] in e.fields}
    rows = [own.get((r.task, e.example), {names[0]: e.example}) for r in runs for e in r.outcomes]
    return compound([as_identity(as_key(cells_series(r.get(n) for r in rows))) for n in names])


def _only(names: list[str], wanted: tuple[str, ...]) -> set[str]:
    used = set()
    for each in wanted or ("*",):
        if not (found := {name for name in names if name == each or fnmatchcase(name, each)}):
            raise refusal(
                "{only=each} is none of the candidates {all}.", each=each, all=listed(names)
            )
        used |= found
    return used


def _cluster_doubts(runs: list[Run], options: ReadOptions) -> list[Doubt]:
    fields = sorted({name for run in runs for name in run.clusters} - {options.by})
    if not fields or options.cluster or "independent" in options.assume:
        return []
    cause = f"The log groups its examples by {listed(fields)}"
    if len(fields) > 1:
        remedy = say("Name the field whose values are independent with {cluster=}")
        return unless_assumed("independent", options, f"{cause}.", remedy)
    text = "{cause}, so each group counts once. If they are unrelated, give {assume='independent'}."
    return [Doubt(say(text, cause=cause), reading=(Option("cluster", fields[0]),))]


def _measure(run: Run) -> str:
    return run.metric if run.filter == "none" else f"{run.metric} ({run.filter})"


def _scale(runs: list[Run], options: ReadOptions) -> tuple[Scale, list[Doubt]]:
    first: dict[str, str] = {}
    for run in runs:
        if first.setdefault(run.task, _measure(run)) != _measure(run):
            both = listed([first[run.task], _measure(run)])
            raise InputError(f"The logs measure different things: {both}. Give logs of one.")
    said = {run.metric: run.metrics[run.metric].higher_is_better for run in runs}
    higher = {run.metrics[run.metric].higher_is_better for run in runs} - {None}
    higher |= {options.direction == "scores"} if options.direction else set()
    if len(higher) > 1:
        raise refusal(
            "The logs themselves say which way {names} is better, and they disagree with the "
            "direction given or with each other. Leave out {direction=}.",
            names=listed(said),
        )
    text = "The log does not say which way {name} is better. Say which with {direction=}."
    unknown = [metric for metric, known in said.items() if known is None and not options.direction]
    # A protocol's requirement on that very metric says it too.
    required = {each.direction for each in options.measures if each.value in unknown} - {None}
    if len(said) == len(required) == 1 and not isinstance(options, EarlierReading):
        higher, unknown = {required == {"scores"}}, []
    doubts = [Doubt(say(text, name=quoted(metric)), grave=True) for metric in unknown]
    return checked_scale(options.loss_range, scores=higher != {False}), doubts


def _values(run: Run) -> Iterator[float]:
    for each in run.outcomes:
        try:
            yield math.nan if (value := each.scores.get(run.metric)) is None else float(value)
        except (TypeError, ValueError, OverflowError):
            raise refusal(
                "The value {value} at {place} is not a number, so it is no bounded score of one "
                "example. Choose another with {metric=}.",
                value=quoted(value),
                place=f"{each.place} of {run.source.name}",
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
    figure, agrees = _figure(run, values, scale)
    if missing and options.missing == "refuse":
        raise refusal(
            "{name} lacks results of {candidate}: of {count:,}, {lacking}.{first} Leaving them out "
            "could flatter it. Run them again, or count missing results against the claim with "
            "{missing='worst'}. ({figure})",
            name=name,
            candidate=quoted(run.candidate),
            count=len(values) + run.absent,
            lacking=missing,
            first="".join(f" The first is {places[at]}." for at in gaps[:1]),
            figure=figure,
        )
    failed = np.count_nonzero(values == (scale.low if scale.scores else scale.high))
    counts = f"{counted(len(values), 'row')}, {failed:,} failed, {missing or '0 missing'}"
    return f"{quoted(run.candidate)} has {counts}.", figure, agrees


def _figure(run: Run, values: NDArray[np.float64], scale: Scale) -> tuple[str, bool]:
    """The harness's own mean beside the same one recomputed, and whether they can agree."""
    ids = [at if run.errors_as_zero else each.example for at, each in enumerate(run.outcomes)]
    rows = pl.DataFrame({"id": cells_series(ids), "value": pl.Series(values, nan_to_null=True)})

    def totals(gap: float | None) -> tuple[float, int]:
        """Of the ids' means, with this value for each missing result."""
        value = pl.col("value") if gap is None else pl.col("value").fill_null(gap)
        means = rows.group_by("id").agg(value.mean())["value"].drop_nulls()
        absent = 0 if gap is None else run.absent
        return float(means.sum()) + absent * (gap or 0), len(means) + absent

    total, count = totals(0 if run.errors_as_zero else None)
    among = f"({total:g} of {count}, errors as 0)"
    among = among if run.errors_as_zero else f"on {counted(count, 'scored id')}"
    mean, reported = total / count if count else math.nan, run.metrics[run.metric].reported
    what = f"{_measure(run)} {among} is {mean:.6g}"
    if isinstance(reported, bool) or not isinstance(reported, int | float) or reported != reported:
        return f"{what}; the log has no figure of its own to check against.", True
    if math.isclose(reported, mean, abs_tol=1e-6):
        return f"{what}, as the harness reports.", True
    least, most = (operator.truediv(*totals(gap)) for gap in (scale.low, scale.high))
    if least - 1e-6 <= reported <= most + 1e-6:
        return f"{what}; the missing results can explain the harness's {reported:.6g}.", True
    return f"{what} in these rows, but the harness reports {reported:.6g}.", False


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
