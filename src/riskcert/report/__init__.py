"""Showing a certificate to people: a web page, Markdown, JUnit XML and plots.

Each function takes a certificate or the path of one, and verifies it first: one that does not hold
raises `VerificationError` and is never shown. Jinja2 and Matplotlib load on first use.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Blocking, Limit
from riskcert.errors import refusal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from riskcert.report.changes import Changes

__all__ = ["assert_passed", "plot", "render", "save", "what_changed"]

Format = Literal["html", "markdown", "summary", "junit", "every-eval-ever", "in-toto"]


def render(
    certificate: Certificate | str | os.PathLike[str],
    format: Format = "html",
    *,
    max_risk: float | None = None,
    min_score: float | None = None,
    require: str | Sequence[str] = (),
    block_on: Blocking | None = None,
    data: Any = None,
) -> str:
    """Verify a certificate and write it up for a reader.

    Args:
        certificate: A certificate, or the file that holds one.
        format: "html" for a self-contained page, "markdown", a Markdown "summary" for a pull
            request, "junit" for a CI server, or JSON for "every-eval-ever" or "in-toto".
        max_risk: Also say whether the certified risk is at most this, in place of its own gate.
        min_score: Or whether the certified score is at least this.
        require: Who must meet that limit, as for `certify`. By default, whom its own gate reads.
        block_on: What fails that limit, as for `certify`.
        data: The results that it was issued for. They are recounted, and the report of a
            comparison says which examples changed.

    Returns:
        The report as text.

    Examples:
        >>> import riskcert
        >>> certificate = riskcert.certify([1] * 40 + [0] * 160, tried=100)
        >>> "is at most 0.3061" in render(certificate, "markdown")
        True
    """
    from riskcert.report.content import Report
    from riskcert.report.writing import written

    return written(
        Report(certificate, Limit(max_risk, min_score, block_on=block_on), require, data), format
    )


def save(
    certificate: Certificate | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    max_risk: float | None = None,
    min_score: float | None = None,
    require: str | Sequence[str] = (),
    format: Format | None = None,
    block_on: Blocking | None = None,
    data: Any = None,
) -> None:
    """Write the report that `render` gives to a file.

    Args:
        certificate: A certificate, or the file that holds one. That file is never overwritten.
        path: Ends in .html, .md or .xml (JUnit). An earlier file is replaced whole or not at all.
        max_risk: As for `render`.
        min_score: As for `render`.
        require: As for `render`.
        format: As for `render`, where the name does not say it.
        block_on: As for `render`.
        data: As for `render`.

    Examples:
        >>> import riskcert, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(riskcert.certify([1] * 40 + [0] * 160), f"{folder}/report.md")
    """
    from riskcert.report.writing import save_report

    save_report(
        certificate, path, format, Limit(max_risk, min_score, block_on=block_on), require, data
    )


def what_changed(
    certificate: Certificate | str | os.PathLike[str],
    data: Any,
    path: str | os.PathLike[str] | None = None,
) -> "list[Changes]":
    """Find the examples that broke, were fixed or are flaky, between a baseline and a candidate.

    Args:
        certificate: From `compare` or `gate`, or the file that holds one.
        data: The results that it was issued for. Others raise `VerificationError`.
        path: A CSV file for all those examples. It replaces only an earlier one, and whole.

    Returns:
        For each comparison that the gate reads, or else for the best candidate: its `counts`, those
        `by_slice`, and the `first` few ids of each kind. `str()` words them.

    Examples:
        >>> import riskcert
        >>> results = {"id": ["a", "b", "c"], "old": [1, 1, 0], "new": [1, 0, 0]}
        >>> print(*what_changed(riskcert.compare(scores=results, baseline="old"), results))
        What changed from old to new: 1 broke, 0 fixed.
        Broke: b.
    """
    from riskcert.report.changes import changes_in_data
    from riskcert.verifier.verification import verify

    return changes_in_data(verify(certificate).certificate, data, path)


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
        "race",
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
            not guaranteed. "ranks", "race", "threshold" and "judge" are for those certificates.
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
        unittest.SkipTest: It is undecided, and blocks only a regression. pytest skips the test too.

    Examples:
        >>> import riskcert
        >>> assert_passed(riskcert.certify([1] * 40 + [0] * 160, max_risk=0.3))
    """
    __tracebackhide__ = True  # pytest then points at the test, not at this function
    from unittest import SkipTest

    from riskcert.report.content import Report
    from riskcert.report.terminal import verdict_text

    verified = Report(certificate).certificate
    if verified.gate is None:
        raise refusal("The certificate has no gate. Issue it with {max_risk=} or {min_score=}.")
    if not verified.gate.passed:
        raise (AssertionError if verified.gate.blocks else SkipTest)(verdict_text(verified))
