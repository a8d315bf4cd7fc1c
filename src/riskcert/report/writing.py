"""Which format a report takes, and putting it in a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from riskcert.atomic import write_atomically
from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Limit
from riskcert.errors import InputError, refusal
from riskcert.report import exports, html, templating
from riskcert.report.content import Report

_WRITERS = {
    "html": html.page,
    "markdown": templating.markdown,
    "summary": templating.summary,
    "junit": templating.junit,
    "every-eval-ever": exports.every_eval_ever,
    "in-toto": exports.in_toto,
}
_FORMATS = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".xml": "junit",
}


def written(report: Report, format: str) -> str:
    if format not in _WRITERS:
        raise InputError(
            f"There is no format called {format!r}. Choose from {', '.join(_WRITERS)}."
        )
    return _WRITERS[format](report)


def save_report(
    certificate: Certificate | str | os.PathLike[str],
    path: str | os.PathLike[str],
    format: str | None,
    limit: Limit,
    require: str | Sequence[str],
    data: Any,
) -> Report:
    if not isinstance(certificate, Certificate) and _same_file(certificate, path):
        raise InputError(f"{path} is the certificate itself. Give the report another name.")
    format = format or _FORMATS.get(Path(path).suffix.lower())
    if format is None:
        raise refusal(
            "The name {path} does not say which report to write. End it in .html for a web page, "
            ".md for Markdown or .xml for JUnit. For JSON, give {format='every-eval-ever'} or "
            "{format='in-toto'}.",
            path=path,
        )
    report = Report(certificate, limit, require, data)
    write_atomically(path, written(report, format).encode())
    return report


def _same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError:
        return False
