"""From the rows of a table to its independent units, and the words for what was reduced."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.reading import Columns
from riskcert.errors import InputError
from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.summary import Summariser
from riskcert.evidence.table import LocalRows, LossTable, Rows, Total
from riskcert.messages import counted, quoted
from riskcert.readers.arrays import slice_rows
from riskcert.readers.columns.doubts import winner_doubts
from riskcert.readers.columns.roles import Layout
from riskcert.readers.manifest import load_manifest, sealed_only
from riskcert.readers.rows.batches import Passes, Reading, RowBatch, with_values
from riskcert.readers.rows.measures import label_array, measured_losses, raw_numbers, row_labels
from riskcert.readers.rows.pooling import REDUCERS, Pool, Reducer, changed_while_read, pool
from riskcert.readers.rows.survey import Survey, is_repeated, survey

# Up to this size a table is checked as it is opened, so that its notes can count what is missing.
_SMALL_CELLS = 1 << 21


@dataclass(frozen=True)
class _StreamedRows:
    """A wide table's rows straight from its parts, but for repeated ids, which `held` has."""

    passes: Passes
    found: Survey
    held: Pool | None

    def total(self, of_block: Callable[[LossBlock], Total]) -> Total:
        repeated = self.found.repeated
        has_positions = len(self.passes.parts) == 1 and not self.passes.on_dask

        def add_up(batches: Iterator[RowBatch]) -> Iterator[tuple[int, Total | None]]:
            rows, total = 0, None
            for batch in batches:
                batch = batch.examples(values=True)
                start, rows = rows, rows + len(batch)
                if len(batch := batch.where(~is_repeated(batch, repeated))):
                    for block in _placed(batch, start if has_positions else None, len(repeated)):
                        total = of_block(block) if total is None else total + of_block(block)
            yield rows, total

        def totals() -> Iterator[Total]:
            rows = 0
            for count, total in self.passes.run("Reading results", with_values, add_up):
                rows += count
                if total is not None:
                    yield total
            if rows != self.found.rows:
                raise changed_while_read()
            yield from map(of_block, self.held.blocks() if self.held else ())

        result: Total = functools.reduce(operator.add, totals())
        return result


def _placed(batch: RowBatch, start: int | None, repeats: int) -> Iterator[LossBlock]:
    """The batch's losses in blocks that fit the cache, with their ids or else their positions."""
    layout, step = batch.layout, slice_rows(len(batch.layout.values))
    ids = batch.identities(layout.id) if layout.id and (repeats or not layout.numbered) else None
    if layout.labels or layout.measures:
        labels = {name: label_array(texts) for name, texts in row_labels(batch).items()}
        measured, numbers = measured_losses(batch), raw_numbers(batch)
        yield replace(
            batch.losses(), ids=ids, start=start, labels=labels, measured=measured, numbers=numbers
        )
        return
    for first, block in zip(range(0, len(batch), step), batch.blocks(step), strict=True):
        yield block.placed(
            ids=None if ids is None else ids.slice(first, step),
            start=None if start is None else start + first,
        )


def units_table(passes: Passes, notes: list[str], doubts: Sequence[Doubt] = ()) -> LossTable:
    """Join the parts on their ids, then reduce repeats, then clusters."""
    reading, found = passes.readings[0], survey(passes)
    options, layout = reading.options, reading.layout
    stacked = bool(layout.names) and all(
        each.layout.names == layout.names for each in passes.readings
    )
    clustered, reducer = layout.cluster is not None, REDUCERS[options.repeats or "mean"]
    names, examples, most, doubts = layout.names, found.rows, 1, [*doubts, *found.doubts]
    pooled: Pool | None = None

    is_plain = not (options.labels or options.measures)
    whole = clustered or not stacked or any(m.pass_at or m.repeats for m in options.measures)

    if stacked and clustered and is_plain and not len(found.repeated):
        pooled = pool(passes, found.rows, REDUCERS["mean"], by_cluster=True)
    elif whole or len(found.repeated):
        pooled, singles = _by_example(passes, found, reducer, whole=whole)
        examples, most = len(pooled.keys) + singles, int(pooled.counts.max())
        fewest = 1 if singles else int(pooled.counts[pooled.counts > 0].min())
        if most > 1:
            span = f"{fewest} to {most}" if fewest < most else most
            fate = "" if any(each.reduces_runs for each in options.measures) else reducer.fate
            notes = [*notes, f"Each example has {span} repeats{fate and f'; {fate}'}."]
            doubts += _unequal_runs(pooled, singles, found, reading)
        if clustered:
            pooled = pooled.by_cluster()
    if pooled and stacked:
        pooled = pooled.in_order(names)

    rows: Rows
    odd = {name: each for part in passes.readings for name, each in part.layout.oddities.items()}
    missing: int | None = None
    if pooled and (clustered or examples == len(pooled.keys)):
        rows, names, missing = LocalRows(pooled.blocks), pooled.names, pooled.missing
    else:
        rows = _StreamedRows(passes, found, pooled)
    is_small = found.rows * len(names) <= _SMALL_CELLS
    if odd or options.missing == "worst" or (is_small and missing is None):
        summary = rows.total(Summariser(names))
        missing = summary.missing
        seek_judge = bool(layout.names and not layout.chosen)
        doubts += winner_doubts(odd, summary, seek_judge=seek_judge, named=options.named)

    counts = [
        counted(found.rows, "row"),
        counted(examples, "example"),
        counted(len(names), "candidate"),
    ]
    counts += [counted(len(pooled.keys), "cluster")] if pooled and clustered else []
    counts += ["no repeats"] if most == 1 else []
    # The gaps in trusted labels lie beside a judge's scores, which may have none.
    is_judged = any(each.missing == "refuse" and not each.raw for each in options.measures)
    counts += [] if missing is None else [f"{missing:,} {'empty' if is_judged else 'missing'}"]
    worst_repeat = options.repeats == "all"
    label = None if layout.label is None else options.label or layout.header[layout.label]
    table = LossTable(
        names=names,
        scale=reading.scale,
        rows=rows,
        options=options,
        unit="cluster" if clustered else "example",
        averaged=clustered or (most > 1 and not worst_repeat),
        premises=tuple(_premises(most > 1, worst_repeat, options.cluster, label)),
        notes=(*notes, *found.notes, f"Read {', '.join(counts)}."),
        doubts=tuple(dict.fromkeys(doubts)),
        columns=_columns([each.layout for each in passes.readings]),
    )
    if options.manifest is None or layout.unused is None:  # a log's reader knows its own ids
        return table
    return sealed_only(table, _ids(passes), load_manifest(options.manifest))


def _ids(passes: Passes) -> pl.Series:
    if not all(each.layout.id for each in passes.readings):
        raise InputError("The results have no ids to hold against the manifest. Give --id.")

    def of_batches(batches: Iterator[RowBatch]) -> Iterator[pl.Series]:
        for batch in batches:
            ids = batch.layout.id[:-1] if batch.layout.slice_in_id else batch.layout.id
            yield batch.examples(values=False).identities(ids).unique()

    return pl.concat(passes.run("Checking ids", lambda r: r.request(values=False), of_batches))


def _by_example(
    passes: Passes, found: Survey, reducer: Reducer, *, whole: bool
) -> tuple[Pool, int]:
    """The pooled examples, and how many others occur once and can stay in their file."""
    options = passes.readings[0].options
    if whole or found.runs:
        pooled = pool(passes, found.rows, reducer)
        _check_complete(pooled, options.missing)
        if options.missing == "worst" and _lacks_runs(pooled, found):
            pooled = pool(passes, found.rows, reducer, fill_runs=True)
        return pooled, 0
    pooled = pool(
        passes,
        found.rows,
        reducer,
        choose=lambda batch: batch.where(is_repeated(batch, found.repeated)),
    )
    return pooled, found.rows - int(pooled.counts[:, 0].sum())


def _lacks_runs(pooled: Pool, found: Survey) -> bool:
    """A column of runs with few values says that every example was to have them all."""
    due = pooled.counts.max(axis=0)
    return bool(found.runs and found.runs[1] <= 2 * due.max() and (pooled.counts < due).any())


def _unequal_runs(pooled: Pool, singles: int, found: Survey, reading: Reading) -> Iterator[Doubt]:
    options, counts = reading.options, pooled.counts
    most = counts.max(axis=1)
    if options.repeats == "all" and (unfair := (counts > 0) & (counts < most[:, None])).any():
        row, column = np.argwhere(unfair)[0].tolist()
        text = (
            f"The candidates have unequal runs: {quoted(pooled.names[column])} has "
            f"{counts[row, column]} of the example {quoted(pooled.keys['key'][row])} and another "
            f"{most[row]}. All of fewer runs pass more easily. Make them equal, or say "
            "--repeats mean."
        )
        yield Doubt(text, grave=True)
    is_log = reading.layout.unused is None  # which has said itself what is absent
    if options.repeats == "mean" or (is_log and not options.repeats):
        return
    if found.runs and _lacks_runs(pooled, found):
        text = (
            f"Some examples lack a value of {quoted(found.runs[0])} that others have, and runs "
            f"that crashed would flatter the rest. Add them, or "
            "count missing results against the claim with --missing worst"
            f". If the number of "
            "runs had nothing to do with the results, say --repeats mean."
        )
        yield Doubt(text, grave=True)
    elif singles or ((counts > 0) & (counts < counts.max(axis=0))).any():
        layout, usual = reading.layout, np.median(np.append(most, np.ones(singles)))
        text = (
            f"Examples have unequal numbers of rows, up to {most.max():,}, and each weighs the "
            "same however many it has. If some runs are lost, the bound may be too low. For the "
            "mean over examples, say --repeats mean."
        )
        if not (options.id or options.repeats):
            key = quoted(layout.header[layout.id[0]])
            text += f" For the mean over rows, if those are independent, say --ignore {key}."
        yield Doubt(text, bool(most.max() >= 5 * usual) and not (options.id or options.repeats))


def _columns(layouts: list[Layout]) -> Columns | None:
    if layouts[0].unused is None:
        return None
    used = dict.fromkeys(each.header[at] for each in layouts for at in each.values)
    measured = ((each, columns) for each in layouts for columns in each.measures)
    used |= dict.fromkeys(each.header[at] for each, columns in measured for at in columns.values())
    unused = dict.fromkeys(each.header[at] for each in layouts for at in each.unused or ())
    return Columns(tuple(used), tuple(name for name in unused if name not in used))


def _check_complete(pooled: Pool, missing: str) -> None:
    if missing == "refuse" and pooled.missing:
        row, column = np.unravel_index(np.argmin(pooled.counts), pooled.counts.shape)
        having = [quoted(pooled.names[at]) for at in np.flatnonzero(pooled.counts[row])[:1]]
        other = having[0] if having else "a candidate that --only leaves out"
        raise InputError(
            f"The candidate {quoted(pooled.names[column])} has no result for the example "
            f"{quoted(pooled.keys['key'][int(row)])}, though {other} has "
            f"({pooled.missing:,} missing in all). Every candidate needs the same examples: add "
            f"the rows, or "
            "count missing results against the claim with --missing worst"
            f". If several files hold different examples of one "
            "candidate, say --files parts; if another column identifies the example, give --id."
        )


def _premises(
    repeats: bool, worst_repeat: bool, cluster: str | None, label: str | None
) -> Iterator[Premise]:
    if label is not None:
        yield premise("label-match", label=label)
    if repeats:
        yield Premise("repeats-worst" if worst_repeat else "repeats-mean")
        yield Premise("runs-first")
    if cluster is not None:
        yield premise("clusters", column=cluster)
