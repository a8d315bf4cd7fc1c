"""Inspect: .eval archives and JSON logs.

Results come from the samples, never from `reductions`, which leaves out those that crashed.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.readers.formats.documents import json_values, parse_json
from riskcert.readers.formats.sources import Source
from riskcert.readers.formats.streams import Archive
from riskcert.readers.harness.runs import (
    Log,
    Outcome,
    Run,
    check_announced,
    choose,
    figure_note,
    number,
)
from riskcert.readers.wording import counted

NAME = "Inspect"

_HEADERS = ("header.json", "_journal/start.json")
_LETTERS = {"C": 1.0, "I": 0.0, "P": 0.5, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def is_archive(archive: Archive) -> bool:
    return any(name in archive.names for name in _HEADERS)


def is_log(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and isinstance(record.get("eval"), dict)
        and "task" in record["eval"]
    )


def archive_log(archive: Archive, options: ReadOptions) -> Log:
    source = archive.source

    def member(opened: Archive, name: str) -> Any:
        return parse_json(opened.read(name), f"{source.name} ({name})")

    def samples() -> Any:
        with Archive(source) as again:
            # Summaries shorten metadata, so cluster keys come from the samples themselves.
            if "summaries.json" in again.names and not options.cluster:
                return member(again, "summaries.json")
            names = [
                name
                for name in again.names
                if name.startswith("samples/") and name.endswith(".json")
            ]
            return [_slim(member(again, name)) for name in names]

    header = member(archive, next(name for name in _HEADERS if name in archive.names))
    return _log(source, header, samples, options)


def json_log(source: Source, record: Any, options: ReadOptions) -> Log:
    def samples() -> Any:
        return next(json_values(source, options.encoding)).get("samples") or []

    header = {key: record.get(key) for key in ("eval", "status", "results", "invalidated")}
    return _log(source, header, samples, options)


def _slim(sample: Any) -> Any:
    return {key: sample.get(key) for key in ("id", "epoch", "scores", "error", "metadata")}


def _log(source: Source, header: Any, samples: Callable[[], Any], options: ReadOptions) -> Log:
    return Log(
        NAME,
        source,
        str(header["eval"]["task"]),
        lambda: [_run(source, header, samples(), options)],
    )


def _scores(sample: Any) -> dict[str, Any]:
    """By scorer, or by scorer/key where a scorer gives several values."""
    found: dict[str, Any] = {}
    for scorer, score in (sample.get("scores") or {}).items():
        if isinstance(value := score.get("value"), dict):
            found |= {f"{scorer}/{key}": inner for key, inner in value.items()}
        else:
            found[scorer] = value
    return found


def _outcome(source: Source, sample: Any, metric: str) -> Outcome:
    place = f"sample {sample['id']}, epoch {sample['epoch']} of {source.name}"
    value = None if sample.get("error") else _scores(sample).get(metric)
    if isinstance(value, str):
        value = _LETTERS.get(value, _WORDS.get(value.lower(), value))
    problem = "crashed" if sample.get("error") else "unscored"
    return Outcome(
        str(sample["id"]), number(value, place), place, problem, sample.get("metadata") or {}
    )


def _run(source: Source, header: Any, samples: Any, options: ReadOptions) -> Run:
    if header.get("invalidated"):
        raise InputError(f"{source.name} has samples that were invalidated. Retry them first.")
    spec, results = header["eval"], header.get("results") or {}
    config, dataset = spec.get("config") or {}, spec.get("dataset") or {}
    latest = {(str(sample["id"]), int(sample["epoch"])): sample for sample in samples}
    names = (
        name for sample in samples for name, value in _scores(sample).items() if not _is_nan(value)
    )
    metric = choose(source, "metric", names, options.metric)
    outcomes = [_outcome(source, sample, metric) for sample in latest.values()]

    epochs = int(config.get("epochs") or 1)
    ids = dict.fromkeys([*map(str, dataset.get("sample_ids") or ()), *(each for each, _ in latest)])
    planned = int(results.get("total_samples") or 0) or _planned(dataset, config) * epochs
    check_announced(source, max(planned, len(ids) * epochs) - len(latest))
    outcomes += [
        Outcome(each, math.nan, f"sample {each}, epoch {epoch} of {source.name}", "not in the log")
        for each in ids
        for epoch in range(1, epochs + 1)
        if (each, epoch) not in latest
    ]
    return Run(
        candidate=str(spec["model"]),
        measure=metric,
        outcomes=outcomes,
        stamp=source.stem,
        absent=max(0, planned // epochs - len(ids)),
        limited=config.get("limit") is not None
        and not dataset.get("shuffled")
        and len(ids) < int(dataset.get("samples") or 0),
        notes=list(_notes(header, metric, outcomes)),
    )


def _planned(dataset: Any, config: Any) -> int:
    """How many samples a run that did not finish was to have, if it does not list them."""
    if dataset.get("sample_ids") or config.get("sample_id"):
        return 0
    size, limit = int(dataset.get("samples") or 0), config.get("limit")
    start, stop = limit if isinstance(limit, list) else (0, limit or size)
    return int(min(size, stop) - start)


def _is_nan(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _notes(header: Any, metric: str, outcomes: list[Outcome]) -> Iterator[str]:
    if header.get("status") != "success":
        yield f"The run's status is {header.get('status') or 'started'}."
    reducers = (header["eval"].get("config") or {}).get("epochs_reducer") or ["mean"]
    if "mean" not in reducers:
        yield f"Inspect reduced epochs by {', '.join(reducers)}, which is not what is certified."
    surviving: dict[str, list[float]] = {}
    for outcome in outcomes:
        if not outcome.is_missing:
            surviving.setdefault(outcome.example, []).append(outcome.value)
    reported = (
        figure.get("value")
        for score in (header.get("results") or {}).get("scores") or ()
        if metric in (score.get("name"), f"{score.get('scorer')}/{score.get('name')}")
        and score.get("reducer") in (None, "mean")
        for name, figure in score["metrics"].items()
        if name in ("accuracy", "mean")
    )
    means = [sum(values) / len(values) for values in surviving.values()]
    yield figure_note(
        f"{metric} on {counted(len(means), 'scored id')}", next(reported, None), means
    )
