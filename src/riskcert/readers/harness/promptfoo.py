"""promptfoo: JSON, JSON Lines and CSV exports.

Its repeats get test indices of their own, so an example is known by its variables and test case.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.readers.formats.delimited import first_records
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
from riskcert.readers.wording import quoted

NAME = "promptfoo"

_RUN_ERROR = 2
_TITLE_ROWS = 8
_VERDICTS = {"PASS": 1.0, "FAIL": 0.0, "ERROR": math.nan, "": math.nan}
_OLD_CELL = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \(([\d.]+))?")
_DETAILS = r"Status|Score|Named Scores|Metric: .*|Grader Reason|Comment"


def is_row(record: Any) -> bool:
    return isinstance(record, dict) and {"promptIdx", "testIdx", "success"} <= record.keys()


def is_export(record: Any) -> bool:
    rows = _summary(record).get("results") if isinstance(record, dict) else None
    first = rows[0] if isinstance(rows, list) and rows else None
    return isinstance(first, dict) and {"provider", "prompt", "success"} <= first.keys()


def is_table(records: Sequence[Sequence[str]]) -> bool:
    return _header_row(records) is not None


def _header_row(records: Sequence[Sequence[str]]) -> int | None:
    """A candidate is headed "[provider] prompt", before its status or above "[PASS] ..."."""
    for at, (header, below) in enumerate(pairwise(records[:_TITLE_ROWS])):
        for name, after, cell in zip(header, [*header[1:], ""], below, strict=False):
            if name.startswith("[") and (
                after.strip().casefold() == "status" or _OLD_CELL.match(cell)
            ):
                return at
    return None


def json_log(source: Source, options: ReadOptions) -> Log:
    return Log(NAME, source, "", lambda: _json_runs(source, options))


def table_log(source: Source, options: ReadOptions) -> Log:
    return Log(NAME, source, "", lambda: list(_table_runs(source, options)))


def _summary(export: Any) -> Any:
    return export["results"] if isinstance(export.get("results"), dict) else export


def _example(variables: Any, *test_case: Any) -> str:
    shown = ", ".join(f"{key}={value}" for key, value in sorted(variables.items()))[:60]
    whole = json.dumps([variables, *test_case], sort_keys=True).encode()
    return f"{shown} #{hashlib.sha256(whole).hexdigest()[:16]}"


def _json_runs(source: Source, options: ReadOptions) -> list[Run]:
    rows = list(json_values(source, options.encoding))
    prompts: list[Any] = []
    if not is_row(rows[0]):
        if len(rows) > 1:
            raise InputError(f"{source.name} holds several evaluations. Give each its own file.")
        rows, prompts = _summary(rows[0])["results"], _summary(rows[0]).get("prompts") or []
    named = (name for row in rows for name in row.get("namedScores") or ())
    metric = choose(source, "metric", ("success", "score", *named), options.metric or "success")

    by_prompt: dict[Any, list[tuple[int, Any]]] = {at: [] for at in range(len(prompts))}
    for at, row in enumerate(rows, 1):
        by_prompt.setdefault(
            int(row["promptIdx"]) if "promptIdx" in row else _name(row), []
        ).append((at, row))
    runs, most = [], max(map(len, by_prompt.values()))
    for index, own in sorted(by_prompt.items()):
        prompt = prompts[index] if index in range(len(prompts)) else {}
        figures = prompt.get("metrics") or {}
        tests = sum(int(figures.get(f"test{each}Count", 0)) for each in ("Pass", "Fail", "Error"))
        outcomes = [_outcome(f"result {at} of {source.name}", row, metric) for at, row in own]
        check_announced(source, tests - len(own))
        if len(own) < max(tests, most) and len({each.example for each in outcomes}) < len(own):
            raise InputError(
                f"{source.name} lacks some repeats of {quoted(_name(own[0][1]))}: it has "
                f"{len(own)} results of {max(tests, most)}. Give the complete export."
            )
        total = figures.get({"success": "testPassCount", "score": "score"}.get(metric))
        runs.append(
            Run(
                candidate=_name(own[0][1]) if own else f"[{prompt['provider']}] {prompt['label']}",
                measure=metric,
                outcomes=outcomes,
                stamp=f"{source.stem} #{index}",
                absent=max(0, tests - len(own)),
                notes=[
                    _figure(
                        metric,
                        float(total) / tests if tests and total is not None else None,
                        outcomes,
                    )
                ],
            )
        )
    return runs


def _name(row: Any) -> str:
    provider, prompt = row["provider"], row["prompt"]
    label = prompt.get("label") or prompt.get("display") or prompt["raw"]
    return f"[{provider.get('label') or provider['id']}] {label}"


def _outcome(place: str, row: Any, metric: str) -> Outcome:
    # `error` is also set when an assertion fails, but then the row was graded.
    if "failureReason" in row:
        crashed = row["failureReason"] == _RUN_ERROR
    else:
        crashed = bool(row.get("error")) and not row.get("gradingResult")
    value = (
        row[metric]
        if metric in ("success", "score")
        else (row.get("namedScores") or {}).get(metric)
    )
    case = row.get("testCase") or {}
    variables = case.get("vars") or row.get("vars") or {}
    return Outcome(
        _example(variables, case.get("description"), case.get("assert")),
        math.nan if crashed else number(value, place),
        place,
        "crashed" if crashed else "unscored",
        {**(case.get("metadata") or {}), **variables},
    )


def _figure(metric: str, reported: float | None, outcomes: list[Outcome]) -> str:
    values = [0.0 if outcome.is_missing else outcome.value for outcome in outcomes]
    return figure_note(f"{metric} ({sum(values):g}/{len(values)}, errors as 0)", reported, values)


def _table_runs(source: Source, options: ReadOptions) -> Iterator[Run]:
    """Names repeat in the header, so a candidate's details are found by position."""
    _, records = first_records(source, options.encoding, every=True)
    top = _header_row(records) or 0
    header = [name.strip() for name in records[top]]
    rows = {
        at: [cell.strip() for cell in row]
        for at, row in enumerate(records[top + 1 :], top + 2)
        if "".join(row).strip()
    }
    starts = [at for at, name in enumerate(header) if name.startswith("[")]
    variables = [
        at
        for at, name in enumerate(header)
        if name
        and at not in starts
        and not (at > starts[0] and re.fullmatch(_DETAILS, name, re.IGNORECASE))
    ]
    metric = choose(source, "metric", ("success", "score"), options.metric or "success")
    for start in starts:
        has_status = header[start + 1 : start + 2] in (["Status"], ["STATUS"], ["status"])
        outcomes = []
        for at, row in rows.items():
            place = f"row {at}, column {quoted(header[start])} of {source.name}"
            if len(row) < len(header) or any(row[len(header) :]):
                raise InputError(
                    f"Row {at} of {source.name} has {len(row)} cells, but the header has "
                    f"{len(header)}. Give the export as promptfoo wrote it."
                )
            old = _OLD_CELL.match(row[start])
            status, score = (
                row[start + 1 : start + 3] if has_status else old.groups() if old else ("", "")
            )
            if (verdict := _VERDICTS.get(status.upper())) is None:
                raise InputError(
                    f"The status {quoted(status)} at {place} is unknown. Give PASS, FAIL or ERROR."
                )
            value = verdict if metric == "success" or math.isnan(verdict) else number(score, place)
            fields = {header[each]: row[each] for each in variables}
            outcomes.append(Outcome(_example(fields), value, place, "crashed", fields))
        yield Run(
            candidate=header[start],
            measure=metric,
            outcomes=outcomes,
            stamp=f"{source.stem} #{starts.index(start)}",
            notes=[_figure(metric, None, outcomes)],
        )
