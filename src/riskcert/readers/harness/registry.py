"""The harnesses whose logs are read, and the sorting of files into logs and others."""

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.evidence.table import LossTable
from riskcert.readers.formats.recognition import Format, Glance, recognise
from riskcert.readers.formats.sources import Source
from riskcert.readers.formats.streams import Archive
from riskcert.readers.harness import inspect_ai, lm_eval, promptfoo, swebench
from riskcert.readers.harness.joining import logs_table
from riskcert.readers.harness.runs import Log, well_formed
from riskcert.readers.wording import listed


def _is_inspect_archive(glance: Glance) -> bool:
    if not glance.members:
        return False
    with Archive(glance.source) as archive:
        return inspect_ai.is_archive(archive)


def _inspect_archive(glance: Glance) -> list[Log]:
    with Archive(glance.source) as archive, well_formed(glance.source, inspect_ai.NAME):
        return [inspect_ai.archive_log(archive, glance.options)]


def _swebench(glance: Glance) -> list[Log]:
    def tasks() -> list[str]:
        named = (each for each in glance.companions if not each.from_folder)
        return [task for each in named for task in swebench.task_ids(each, glance.options)]

    return [swebench.log(glance.source, glance.first_value, tasks)]


LOG_FORMATS: tuple[Format[list[Log]], ...] = (
    Format("Inspect archive", _is_inspect_archive, _inspect_archive),
    Format(
        "lm-eval samples",
        lambda seen: lm_eval.is_samples(seen.first_value),
        lambda seen: [lm_eval.log(seen.source, seen.options)],
    ),
    Format(
        "lm-eval results",
        lambda seen: lm_eval.is_results(seen.first_value),
        lambda seen: [
            lm_eval.log(each, seen.options) for each in lm_eval.samples_beside(seen.source)
        ],
    ),
    Format(
        "Inspect JSON",
        lambda seen: inspect_ai.is_log(seen.first_value),
        lambda seen: [inspect_ai.json_log(seen.source, seen.first_value, seen.options)],
    ),
    Format(
        "promptfoo JSON",
        lambda seen: promptfoo.is_row(seen.first_value) or promptfoo.is_export(seen.first_value),
        lambda seen: [promptfoo.json_log(seen.source, seen.options)],
    ),
    Format(
        "promptfoo CSV",
        lambda seen: bool(seen.first_rows) and promptfoo.is_table(seen.first_rows),
        lambda seen: [promptfoo.table_log(seen.source, seen.options)],
    ),
    Format("SWE-bench", lambda seen: swebench.is_log(seen.first_value), _swebench),
)


def harness_table(sources: list[Source], options: ReadOptions) -> LossTable | None:
    """The table that the logs among the files make, or None if there is no log."""
    found: dict[object, Log] = {}
    others: list[Source] = []
    wants_tasks = False
    for source in sources:
        glance = Glance(source, options, others)
        if (known := recognise(LOG_FORMATS, glance)) is None:
            others.append(source)
            continue
        # A results file and a folder can both lead to one samples file.
        found |= {log.source.path.resolve(): log for log in known.open(glance)}
        wants_tasks |= known.name == "SWE-bench" and swebench.needs_tasks(glance.first_value)
    if not (logs := list(found.values())):
        return None
    named = [each.name for each in others if not each.from_folder]
    if named and not wants_tasks:
        raise InputError(
            f"{logs[0].source.name} is a log of {logs[0].harness}, but {named[0]} is not. Give "
            "logs or tables, not both."
        )
    passed = [each.name for each in others if each.from_folder]
    notes = [f"Passed over files that are not logs: {listed(passed)}."] if passed else []
    return logs_table(logs, options, notes)
