"""lm-evaluation-harness: the samples files of --log_samples, beside their results file."""

import glob
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.readers.formats.documents import json_values
from riskcert.readers.formats.sources import Source
from riskcert.readers.harness.runs import (
    Log,
    Outcome,
    Run,
    check_announced,
    choose,
    figure_note,
    number,
)

NAME = "lm-evaluation-harness"

_STAMP = r"\d{4}-\d\d-\d\dT[\d.-]+"
_BULK = ("target", "arguments", "resps", "filtered_resps")
_BOOKKEEPING = ("doc_id", "doc", "filter", "metrics", "doc_hash", "prompt_hash", "target_hash")
_ACCURACIES = r"acc(_.*)?|.*_acc|exact_match|em|f1|pass(@|_at_)\d+|math_verify"
_UNBOUNDED = r".*perplexity|bits_per_byte"


def is_samples(record: Any) -> bool:
    return isinstance(record, dict) and "doc_id" in record and "filtered_resps" in record


def is_results(record: Any) -> bool:
    marks = ("n-samples", "n-shot", "higher_is_better")
    return (
        isinstance(record, dict) and "results" in record and any(mark in record for mark in marks)
    )


def samples_beside(results: Source) -> list[Source]:
    stamp = re.search(f"{_STAMP}$", results.stem)
    found = (
        sorted(results.path.parent.glob(f"samples_*_{glob.escape(stamp[0])}.json*"))
        if stamp
        else []
    )
    if not found:
        raise InputError(
            f"{results.name} holds only aggregates, and no samples file of the same run is beside "
            "it. Run the harness with --log_samples."
        )
    return [
        replace(results, path=path, name=str(Path(results.name).with_name(path.name)))
        for path in found
    ]


def log(source: Source, options: ReadOptions) -> Log:
    named = re.fullmatch(f"samples_(.+)_({_STAMP})", source.stem)
    task, stamp = named.groups() if named else ("", "")
    return Log(NAME, source, task, lambda: [_run(source, task, stamp, options)])


def _results(source: Source, stamp: str) -> Any:
    for path in sorted(source.path.parent.glob(f"*_{stamp}.json")) if stamp else ():
        if is_results(record := next(json_values(Source(path, path.name), None), None)):
            return record
    return {}


def _run(source: Source, task: str, stamp: str, options: ReadOptions) -> Run:
    results = _results(source, stamp)
    figures = results.get("results", {}).get(task, {})
    rows = {
        at: {key: value for key, value in row.items() if key not in _BULK}
        | {"doc": row.get("doc") if options.cluster else None}
        for at, row in enumerate(json_values(source, options.encoding), 1)
    }
    chosen = choose(
        source, "filter", (str(row.get("filter", "none")) for row in rows.values()), options.filter
    )
    rows = {at: row for at, row in rows.items() if str(row.get("filter", "none")) == chosen}
    first = next(iter(rows.values()))
    if "filter" not in first and len({row["doc_id"] for row in rows.values()}) < len(rows):
        raise InputError(
            f"{source.name} has several rows for a document and does not name their filters. Run "
            "a newer harness, or export one filter's rows as a table."
        )
    metrics = first.get("metrics") or [key for key in first if key not in _BOOKKEEPING]
    metric = choose(source, "metric", metrics, options.metric)
    if re.fullmatch(_UNBOUNDED, metric):
        raise InputError(f"{metric} in {source.name} is not bounded. Choose another --metric.")

    outcomes = []
    for at, row in rows.items():
        place = f"row {at}, {metric} of {source.name}"
        fields = row["doc"] if isinstance(row["doc"], dict) else {}
        value = number(row.get(metric), place)
        outcomes.append(
            Outcome(str(row["doc_id"]), value, place, fields=fields, content=row.get("doc_hash"))
        )

    sizes = results.get("n-samples", {}).get(task, {})
    documents = len({outcome.example for outcome in outcomes})
    absent = max(0, int(sizes.get("effective", 0)) - documents)
    check_announced(source, absent)
    scored = [outcome.value for outcome in outcomes if not outcome.is_missing]
    notes = [figure_note(f"{metric} ({chosen})", figures.get(f"{metric},{chosen}"), scored)]
    if not results:
        notes.append("No results file is beside it, so nothing shows whether rows are missing.")
    higher = (results.get("higher_is_better", {}).get(task) or {}).get(metric)
    return Run(
        candidate=str(
            results.get("model_name") or (source.path.parent.name if stamp else source.stem)
        ),
        measure=metric if chosen == "none" else f"{metric} ({chosen})",
        outcomes=outcomes,
        stamp=stamp,
        absent=absent,
        higher_is_better=(bool(re.fullmatch(_ACCURACIES, metric)) or None)
        if higher is None
        else bool(higher),
        limited=sizes.get("effective", 0) < sizes.get("original", 0),
        notes=notes,
    )
