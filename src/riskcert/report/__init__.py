"""Showing a certificate to people: a web page, Markdown, JUnit XML and plots.

Each function takes a certificate or the path of one, and verifies it first: one that does not hold
raises `VerificationError` and is never shown. Jinja2 and Matplotlib load on first use.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from riskcert.atomic import write_atomically
from riskcert.certificate.document import Certificate
from riskcert.errors import InputError, refusal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["assert_passed", "plot", "render", "save"]

_Format = Literal["html", "markdown", "summary", "junit"]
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
    require: str | Sequence[str] = (),
) -> str:
    """Verify a certificate and write it up for a reader.

    Args:
        certificate: A certificate, or the file that holds one.
        format: "html" for a self-contained page, "markdown", a Markdown "summary" for a pull
            request, or "junit" for a CI server.
        max_risk: Also say whether the certified risk is at most this, in place of its own gate.
        min_score: Or whether the certified score is at least this.
        require: Who must meet that limit, as for `certify`. By default, whom its own gate reads.

    Returns:
        The report as text.

    Examples:
        >>> import riskcert
        >>> certificate = riskcert.certify([1] * 40 + [0] * 160, tried=100)
        >>> "is at most 0.3061" in render(certificate, "markdown")
        True
    """
    from riskcert.report import html, templating
    from riskcert.report.content import Report

    writers = {
        "html": html.page,
        "markdown": templating.markdown,
        "summary": templating.summary,
        "junit": templating.junit,
    }
    if format not in writers:
        raise InputError(f"There is no format called {format!r}. Choose from {', '.join(writers)}.")
    return writers[format](Report(certificate, max_risk, min_score, require))


def save(
    certificate: Certificate | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    max_risk: float | None = None,
    min_score: float | None = None,
    require: str | Sequence[str] = (),
    format: _Format | None = None,
) -> None:
    """Write the report that `render` gives to a file.

    Args:
        certificate: A certificate, or the file that holds one. That file is never overwritten.
        path: Ends in .html, .md or .xml (JUnit). An earlier file is replaced whole or not at all.
        max_risk: As for `render`.
        min_score: As for `render`.
        require: As for `render`.
        format: As for `render`, where the name does not say it.

    Examples:
        >>> import riskcert, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(riskcert.certify([1] * 40 + [0] * 160), f"{folder}/report.md")
    """
    if not isinstance(certificate, Certificate) and _same_file(certificate, path):
        raise InputError(f"{path} is the certificate itself. Give the report another name.")
    format = format or _FORMATS.get(Path(path).suffix.lower())
    if format is None:
        raise InputError(
            f"The name {path} does not say which report to write. End it in .html for a web page, "
            ".md for Markdown or .xml for JUnit."
        )
    text = render(certificate, format, max_risk=max_risk, min_score=min_score, require=require)
    write_atomically(path, text.encode())


def plot(
    certificate: Certificate | str | os.PathLike[str],
    kind: Literal[
        "parts",
        "candidates",
        "weights",
        "n",
        "lambda",
        "slices",
        "requirements",
        "ranks",
        "threshold",
        "judge",
    ] = "parts",
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw one of the page's plots.

    Args:
        certificate: A certificate, or the file that holds one.
        kind: "parts" is the sum that gives the bound, "candidates" the claims side by side, and
            "weights" the prior against the posterior. "n" and "lambda" are projections, marked as
            not guaranteed. "ranks", "threshold" and "judge" are for those kinds of certificate.
        ax: The axes to draw on. By default, those of a new pyplot figure.

    Returns:
        The axes.

    Examples:
        >>> import riskcert
        >>> from matplotlib.figure import Figure
        >>> plot(riskcert.certify([1] * 40 + [0] * 160), "n", ax=Figure().subplots()).get_xscale()
        'log'
    """
    from riskcert.report.plots import draw
    from riskcert.verifier.verification import verify

    return draw(verify(certificate).certificate, kind, ax)


def assert_passed(certificate: Certificate | str | os.PathLike[str]) -> None:
    """Fail a test, with the reason and a table of figures, unless the certificate's gate passed.

    Args:
        certificate: A certificate that has a gate, or the file that holds one.

    Raises:
        AssertionError: The gate failed.

    Examples:
        >>> import riskcert
        >>> assert_passed(riskcert.certify([1] * 40 + [0] * 160, max_risk=0.3))
    """
    __tracebackhide__ = True  # pytest then points at the test, not at this function
    from riskcert.report.content import Report
    from riskcert.report.terminal import failure_text

    report = Report(certificate)
    if report.verdict is None:
        raise refusal("The certificate has no gate. Issue it with {max_risk=} or {min_score=}.")
    if not report.verdict[0]:
        raise AssertionError(failure_text(report.certificate, report.verdict[1]))


def _same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError:
        return False
