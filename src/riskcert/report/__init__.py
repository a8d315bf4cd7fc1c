"""Showing a certificate to people: a web page, Markdown, JUnit XML and plots.

Each function takes a certificate or the path of one, and verifies it first: one that does not hold
raises `VerificationError` and is never shown. Jinja2 and Matplotlib load on first use.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from riskcert.atomic import write_atomically
from riskcert.certificate.document import Certificate
from riskcert.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot", "render", "save"]

_Format = Literal["html", "markdown", "junit"]
_FORMATS: dict[str, _Format] = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".xml": "junit",
}


def render(
    certificate: Certificate | str | os.PathLike[str],
    format: _Format = "html",
    *,
    max_risk: float | None = None,
    min_score: float | None = None,
) -> str:
    """The report as text. With `max_risk` or `min_score` it also says whether that gate passes.

    >>> import riskcert
    >>> certificate = riskcert.certify([1] * 40 + [0] * 160, tried=100)
    >>> "is at most 0.3061" in render(certificate, "markdown")
    True
    """
    from riskcert.report import html, junit, markdown
    from riskcert.report.content import Report
    from riskcert.report.gate import Gate

    writers = {"html": html.page, "markdown": markdown.document, "junit": junit.suite}
    if format not in writers:
        raise InputError(f"There is no format called {format!r}. Choose from {', '.join(writers)}.")
    return writers[format](Report(certificate, Gate(max_risk, min_score)))


def save(
    certificate: Certificate | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    max_risk: float | None = None,
    min_score: float | None = None,
) -> None:
    """Write the report in the format of the path's extension: .html, .md or .xml (JUnit).

    An earlier file is replaced whole or not at all, and the certificate's own file never is.
    """
    if not isinstance(certificate, Certificate) and _same_file(certificate, path):
        raise InputError(f"{path} is the certificate itself. Give the report another name.")
    format = _FORMATS.get(Path(path).suffix.lower())
    if format is None:
        raise InputError(
            f"The name {path} does not say which report to write. End it in .html for a web page, "
            ".md for Markdown or .xml for JUnit."
        )
    text = render(certificate, format, max_risk=max_risk, min_score=min_score)
    write_atomically(path, text.encode())


def plot(
    certificate: Certificate | str | os.PathLike[str],
    kind: Literal["parts", "candidates", "weights", "n", "lambda"] = "parts",
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw one of the page's plots on `ax`, or on a new pyplot figure, and return the axes.

    "parts" is the sum that gives the bound, "candidates" the claims side by side, and "weights"
    the prior against the posterior. "n" and "lambda" are projections, marked as not guaranteed.
    """
    from riskcert.report.plots import draw
    from riskcert.verifier.verification import verify

    return draw(verify(certificate).certificate, kind, ax)


def _same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError:
        return False
