"""Terminal-Bench 1: a run's results.json, beside its run_metadata.json."""

from collections import Counter

from riskcert.readers import limits
from riskcert.readers.formats.recognition import Format, Glance
from riskcert.readers.harness import runs
from riskcert.readers.harness.runs import Log, Metric, Outcome, Run


def _recognises(seen: Glance) -> bool:
    trials = seen.first_value["results"] if runs.has_keys(seen.first_value, "results") else None
    return isinstance(trials, list) and any(runs.has_keys(e, "task_id is_resolved") for e in trials)


def _open(seen: Glance) -> list[Log]:
    source, record = seen.source, seen.first_value
    outcomes = [
        Outcome(
            str(each["task_id"]), f"trial {at}", {"resolved": each.get("is_resolved")}, "crashed"
        )
        for at, each in enumerate(record["results"], 1)
    ]
    # The results are rewritten after each trial, so only the plan shows that a run was cut short.
    plan = (runs.values_beside(source, "run_metadata.json") or [{}])[0]
    planned = Counter(dict.fromkeys(plan.get("task_ids") or (), int(plan.get("n_attempts") or 1)))
    unrun = planned - Counter(each.example for each in outcomes)
    limits.check_announced(source.name, unrun.total())
    outcomes += [Outcome(str(task), f"task {task}", {}, "not run") for task in unrun.elements()]
    metrics = {"resolved": Metric(True, None if unrun else record.get("accuracy"))}
    run = Run(source, runs.name_by_path(source), outcomes, metrics, errors_as_zero=True)
    return [Log(source, lambda: [run], companions=r"run_metadata\.json")]


FORMAT = Format("Terminal-Bench", _recognises, _open)
