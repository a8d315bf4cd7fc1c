"""What each file is, by its content, and whether the files make a table or a set of logs."""

import os
from collections.abc import Iterable
from itertools import chain
from typing import Any

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.evidence.table import LossTable
from riskcert.readers import npy
from riskcert.readers.delimited import delimited_sheet
from riskcert.readers.dialects import first_records
from riskcert.readers.documents import is_json, json_values, records_sheet
from riskcert.readers.harness import inspect_ai, lm_eval, promptfoo, swebench
from riskcert.readers.harness.joining import logs_table
from riskcert.readers.harness.runs import Log, well_formed
from riskcert.readers.parquet import parquet_sheet
from riskcert.readers.sheets import Sheet
from riskcert.readers.sources import Source, find_sources
from riskcert.readers.streams import Archive, first_bytes, is_text
from riskcert.readers.tables import sheets_table
from riskcert.readers.wording import listed

_ZIP = b"PK\x03\x04"
_PARQUET = b"PAR1"


def files_table(
    names: Iterable[str | os.PathLike[str]],
    options: ReadOptions,
    *,
    scheduler: str | None,
    progress: bool,
) -> LossTable:
    sources = find_sources(names)
    if scheduler is not None and any(source.piped for source in sources):
        raise InputError("Workers cannot read this process's standard input. Save it to a file.")
    finder = _LogFinder(options)
    for source in sources:
        finder.look_at(source)
    if finder.logs:
        return finder.table()
    sheets = [_sheet(source, options) for source in sources]
    return sheets_table(sheets, options, scheduler=scheduler, progress=progress)


def _sheet(source: Source, options: ReadOptions) -> Sheet:
    start = first_bytes(source)
    if start.startswith(_PARQUET):
        return parquet_sheet(source, options)
    if start.startswith(npy.MAGIC):
        return npy.array_sheet(source)
    if start.startswith(_ZIP):
        from riskcert.readers.workbooks import workbook_sheet

        with Archive(source) as archive:
            if "xl/workbook.xml" in archive.names:
                return workbook_sheet(archive, options)
    elif is_text(source, options.encoding):
        if is_json(source, options.encoding):
            return records_sheet(source.name, json_values(source, options.encoding), first_row=1)
        return delimited_sheet(source, options)
    raise InputError(
        f"{source.name} is not in a format that riskcert reads. Save it as CSV, TSV, Parquet, "
        "JSON Lines, xlsx or .npy; unpack an archive first."
    )


class _LogFinder:
    """Sorts files into harness logs and others."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.logs: dict[object, Log] = {}
        self.others: list[Source] = []
        self.wants_tasks = False

    def look_at(self, source: Source) -> None:
        found = self._logs_in(source)
        # A results file and a folder can both lead to one samples file.
        self.logs |= {log.source.path.resolve(): log for log in found}
        if not found:
            self.others.append(source)

    def _logs_in(self, source: Source) -> list[Log]:
        options, start = self.options, first_bytes(source)
        if start.startswith(_ZIP):
            with Archive(source) as archive, well_formed(source, inspect_ai.NAME):
                is_log = inspect_ai.is_archive(archive)
                return [inspect_ai.archive_log(archive, options)] if is_log else []
        if start.startswith((_PARQUET, npy.MAGIC)) or not is_text(source, options.encoding):
            return []
        if is_json(source, options.encoding):
            return self._json_logs(source, next(json_values(source, options.encoding), None))
        is_log = promptfoo.is_table(first_records(source, options.encoding)[1])
        return [promptfoo.table_log(source, options)] if is_log else []

    def _json_logs(self, source: Source, first: Any) -> list[Log]:
        options = self.options
        if lm_eval.is_samples(first):
            return [lm_eval.log(source, options)]
        if lm_eval.is_results(first):
            return [lm_eval.log(each, options) for each in lm_eval.samples_beside(source)]
        if inspect_ai.is_log(first):
            return [inspect_ai.json_log(source, first, options)]
        if promptfoo.is_row(first) or promptfoo.is_export(first):
            return [promptfoo.json_log(source, options)]
        if swebench.is_log(first):
            self.wants_tasks |= swebench.needs_tasks(first)
            return [swebench.log(source, first, self._tasks)]
        return []

    def _tasks(self) -> list[str]:
        lists = (
            swebench.task_ids(each, self.options) for each in self.others if not each.from_folder
        )
        return list(chain.from_iterable(lists))

    def table(self) -> LossTable:
        logs = list(self.logs.values())
        named = [each.name for each in self.others if not each.from_folder]
        if named and not self.wants_tasks:
            raise InputError(
                f"{logs[0].source.name} is a log of {logs[0].harness}, but {named[0]} is not. Give "
                "logs or tables, not both."
            )
        passed = [each.name for each in self.others if each.from_folder]
        notes = [f"Passed over files that are not logs: {listed(passed)}."] if passed else []
        return logs_table(logs, self.options, notes)
