"""Markdown for a model card or a pull request."""

import re

from riskcert.report.content import Report
from riskcert.report.templating import fill

# Hosts turn these into mentions, links, formulas or emoji even after a backslash, but not in code.
_LIVE_WORD = re.compile(r"[@#$]|://|www\.|:[\w+-]+:", re.IGNORECASE)
_TOKEN = re.compile(r"(?P<word>[\w@#$:/.+-]+)|[\\`*\[\]<>&|~{}]")
_LOOSE_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+]|(?<=\d)[.)])(?=[\s-]|$)")
# A backslash does not protect these beside a code span, in a table, or from a site's templates.
_ENTITIES = {"`": "&#96;", "|": "&#124;", "<": "&lt;", "{": "&#123;", "}": "&#125;"}


def document(report: Report) -> str:
    return fill("report.md.jinja", _escape, report=report)


def summary(report: Report) -> str:
    return fill("summary.md.jinja", _escape, report=report)


def _escape(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", _TOKEN.sub(_escape_token, text.strip()))


def _escape_token(token: re.Match[str]) -> str:
    text = token[0]
    if token["word"] is None:
        return _ENTITIES.get(text, f"\\{text}")
    return f"`{text}`" if _LIVE_WORD.search(text) else _LOOSE_UNDERSCORE.sub(r"\\_", text)
