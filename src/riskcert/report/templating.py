"""Filling the templates. Every value passes through the format's escape, with no way round it."""

from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from riskcert.report import explanations
from riskcert.text import printable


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
