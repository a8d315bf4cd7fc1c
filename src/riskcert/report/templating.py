"""Filling the templates. Every value passes through the format's escape, with no way round it."""

import html
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from riskcert.certificate.document import MIRRORED
from riskcert.report import explanations
from riskcert.report.content import Report
from riskcert.text import printable

# Hosts turn these into mentions, links, formulas or emoji even after a backslash, but not in code.
_LIVE_WORD = re.compile(r"[@#$]|://|www\.|:[\w+-]+:", re.IGNORECASE)
_TOKEN = re.compile(r"(?P<word>[\w@#$:/.+-]+)|[\\`*\[\]<>&|~{}]")
_LOOSE_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+]|(?<=\d)[.)])(?=[\s-]|$)")
# A backslash does not protect these beside a code span, in a table, or from a site's templates.
_ENTITIES = {"`": "&#96;", "|": "&#124;", "<": "&lt;", "{": "&#123;", "}": "&#125;"}


def markdown(report: Report) -> str:
    return fill("report.md.jinja", _escape_markdown, report=report)


def summary(report: Report) -> str:
    return fill("summary.md.jinja", _escape_markdown, report=report)


def junit(report: Report) -> str:
    """CI servers show it as tests: verification, the gate and each requirement."""
    fields = {name: getattr(report.certificate, name) for name in (*MIRRORED, "delta")}
    fields["predictor"] = report.label
    properties = {name: value for name, value in fields.items() if value is not None}
    cases = list(_gate_cases(report))
    return fill("junit.xml.jinja", html.escape, report=report, properties=properties, cases=cases)


class _Case(NamedTuple):
    """Its `name` holds no figure and no winner, so a server can follow it over time."""

    name: str
    kind: str
    state: Literal["failure", "skipped", None]
    message: str


def _gate_cases(report: Report) -> Iterator[_Case]:
    if (outcome := report.outcome) is None:
        return
    gate = outcome.gate
    unmet: Literal["failure", "skipped"] = "failure" if gate.blocks else "skipped"
    yield _Case("the gate passes", "gate", None if gate.passed else unmet, outcome.line)
    for demand in report.demands:
        worst = demand.worst
        name, clause = f"requirement {demand.title}", worst.clause()
        if worst.is_within:
            yield _Case(name, "requirement", None, f"Within its limit: {clause}.")
        elif worst.is_missed:
            yield _Case(name, "requirement", "failure", f"Missed: {clause}.")
        else:
            unmet = "skipped" if gate.block_on == "regression" else "failure"
            yield _Case(name, "requirement", unmet, f"Undecided: {clause}.")


def fill(template: str, escape: Callable[[str], str], /, **values: Any) -> str:
    """Only `Markup`, which this package alone makes, is written as it is."""
    return _environment(escape).get_template(template).render(values)


@cache
def _environment(escape: Callable[[str], str]) -> Environment:
    def escaped(value: object) -> Markup:
        return value if isinstance(value, Markup) else Markup(escape(printable(str(value))))

    environment = Environment(
        loader=PackageLoader("riskcert.report"),
        autoescape=True,
        finalize=escaped,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        headings=explanations.HEADINGS, leads=explanations.LEADS, rounding=explanations.ROUNDING
    )
    return environment


def _escape_markdown(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", _TOKEN.sub(_escape_token, text.strip()))


def _escape_token(token: re.Match[str]) -> str:
    text = token[0]
    if token["word"] is None:
        return _ENTITIES.get(text, f"\\{text}")
    return f"`{text}`" if _LIVE_WORD.search(text) else _LOOSE_UNDERSCORE.sub(r"\\_", text)
