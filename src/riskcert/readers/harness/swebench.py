"""SWE-bench: the harness's report, a map of instances, and lists that need the list of tasks."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.readers.formats.delimited import first_records
from riskcert.readers.formats.documents import is_json, json_values
from riskcert.readers.formats.sources import Source
from riskcert.readers.harness.runs import Log, Outcome, Run, check_announced, figure_note
from riskcert.readers.wording import listed, quoted

NAME = "SWE-bench"

# An empty patch is the model's own failure. An error may be the harness's, so it is no result.
_REPORT_LISTS = {
    "resolved_ids": 1.0,
    "unresolved_ids": 0.0,
    "empty_patch_ids": 0.0,
    "error_ids": math.nan,
    "incomplete_ids": math.nan,
}
_PROBLEMS = {"error_ids": "crashed", "incomplete_ids": "not run"}
_GENERIC_STEMS = ("results", "report", "per_instance_details")


def is_log(record: Any) -> bool:
    return isinstance(record, dict) and (
        "resolved_ids" in record or _is_map(record) or needs_tasks(record)
    )


def _is_map(record: dict[str, Any]) -> bool:
    return bool(record) and all(
        isinstance(each, dict) and "resolved" in each for each in record.values()
    )


def needs_tasks(record: dict[str, Any]) -> bool:
    others = ("no_generation", "no_logs", "generated", "with_logs", "applied")
    return isinstance(record.get("resolved"), list) and any(name in record for name in others)


def task_ids(source: Source, options: ReadOptions) -> list[str]:
    """From a file with an id on each line, a JSON array, or a table with instance_id."""
    if is_json(source, options.encoding):
        found = json_values(source, options.encoding)
        return [str(each["instance_id"] if isinstance(each, dict) else each) for each in found]
    _, records = first_records(source, options.encoding, every=True)
    rows = [[cell.strip() for cell in row] for row in records if "".join(row).strip()]
    if rows and "instance_id" in rows[0]:
        return [row[rows[0].index("instance_id")] for row in rows[1:]]
    return [row[0] for row in rows]


def log(source: Source, record: Any, tasks: Callable[[], Sequence[str] | None]) -> Log:
    def runs() -> list[Run]:
        if "resolved_ids" in record:
            return [_report(source, record)]
        if _is_map(record):
            return [
                _run(
                    source,
                    [
                        _outcome(source, each, _verdict(entry["resolved"]))
                        for each, entry in record.items()
                    ],
                )
            ]
        return [_lists(source, record, tasks())]

    return Log(NAME, source, "", runs)


def _verdict(resolved: Any) -> float:
    if resolved not in (True, False, None):
        raise ValueError(f"resolved is {quoted(resolved)}")
    return math.nan if resolved is None else float(resolved)


def _outcome(source: Source, instance: str, value: float, problem: str = "unscored") -> Outcome:
    fields = {"repo": instance.rpartition("-")[0].replace("__", "/")}
    return Outcome(instance, value, f"instance {instance} of {source.name}", problem, fields)


def _ids(record: Any, name: str) -> list[str]:
    if not isinstance(found := record.get(name, []), list):
        raise TypeError(f"{name} is not a list")
    return found


def _run(source: Source, outcomes: list[Outcome], reported: Any = None, absent: int = 0) -> Run:
    resolved = [float(outcome.value == 1) for outcome in outcomes] + [0.0] * absent
    folders = [each.name for each in source.path.parents if each.name != "results"]
    return Run(
        candidate=folders[0] if source.stem in _GENERIC_STEMS and folders[0] else source.stem,
        measure="resolved",
        outcomes=outcomes,
        absent=absent,
        notes=[
            figure_note(f"resolved ({sum(resolved):.0f} of {len(resolved)})", reported, resolved)
        ],
    )


def _report(source: Source, report: Any) -> Run:
    """The tasks are those of five lists; `submitted_ids` and `completed_ids` are other sets."""
    outcomes: dict[str, Outcome] = {}
    for name, value in _REPORT_LISTS.items():
        for instance in _ids(report, name):
            if instance in outcomes and outcomes[instance].value == 1 and value != 1:
                raise InputError(
                    f"{source.name} lists {quoted(instance)} as resolved and in {name}. Run the "
                    "evaluation again."
                )
            outcomes[instance] = _outcome(source, instance, value, _PROBLEMS.get(name, ""))
    total = int(report["total_instances"])
    check_announced(source, total - len(outcomes))
    count = report.get("resolved_instances")
    reported = int(count) / total if total and count is not None else None
    return _run(source, list(outcomes.values()), reported, max(0, total - len(outcomes)))


def _lists(source: Source, record: Any, tasks: Sequence[str] | None) -> Run:
    if not tasks:
        raise InputError(
            f"{source.name} lists the resolved tasks but not all that were tried, so n is unknown. "
            "Give the list of tasks as one more file, with an id on each line."
        )
    resolved, unlogged = set(_ids(record, "resolved")), set(_ids(record, "no_logs"))
    if strangers := sorted((resolved | unlogged) - set(tasks)):
        raise InputError(
            f"{source.name} has results for {listed(strangers, 3)}, which the list of tasks lacks. "
            "Give the list that it was run on."
        )
    values = {each: math.nan if each in unlogged else float(each in resolved) for each in tasks}
    return _run(
        source, [_outcome(source, each, value, "without logs") for each, value in values.items()]
    )
