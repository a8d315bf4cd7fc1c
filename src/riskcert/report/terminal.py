"""A certificate on the terminal. Every name passes through `Text`, so none is read as markup."""

import io
import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from riskcert.certificate.document import Certificate, guarantee, statements
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.statement import Statement
from riskcert.report.explanations import HEADINGS, leading
from riskcert.report.origin import origin_lists
from riskcert.report.sections import Section
from riskcert.report.sections.table import section_of
from riskcert.report.verdicts import verdict_lines
from riskcert.text import printable

_CLAIMS_SHOWN = 10
_ROWS_SHOWN = 40


def show_certificate(certificate: Certificate, console: Console) -> None:
    console.print(Text(guarantee(certificate), style="bold"), soft_wrap=True)
    for text in verdict_lines(certificate):
        console.print(Text(text), soft_wrap=True)
    for text in certificate.warnings:
        console.print(_text(f"Warning: {text}"), style="yellow", soft_wrap=True)

    section = section_of(certificate)
    if not (section and section.stands_alone):
        _show_parts_and_claims(certificate, console)
    if section:
        _show_section(section, console)
    for key, lines in origin_lists(certificate).items():
        _show_list(console, HEADINGS[key], lines)
    for status, title in (("declared", "Assumed, not checked"), ("checked", "Checked")):
        texts = [item.text for item in certificate.assumptions if item.status == status]
        _show_list(console, title, texts)


def failure_text(certificate: Certificate, gate_line: str) -> str:
    """The gate's line, the guarantee and any guides, as plain text."""
    console = Console(file=(text := io.StringIO()), width=100, color_system=None)
    for line in (gate_line, guarantee(certificate), *verdict_lines(certificate)):
        console.print(Text(line), soft_wrap=True)
    if section := section_of(certificate):
        _show_section(section, console)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _show_list(console: Console, title: str, items: Sequence[str]) -> None:
    if items:
        _heading(console, title)
    for item in map(printable, items):
        lines = textwrap.fill(item, console.width, initial_indent="  - ", subsequent_indent="    ")
        console.print(Text(lines), soft_wrap=True)


def _show_parts_and_claims(certificate: Certificate, console: Console) -> None:
    first, *_ = said = statements(certificate)
    _heading(console, f"Parts of the bound ({first.method(certificate.delta)})")
    _figures(console, None, first.part_figures())

    if len(said) > 1:
        # The leaders of a long list are enough, but each other proof asks a question of its own.
        shown = [each for at, each in enumerate(said) if at < _CLAIMS_SHOWN or each.claim.proof]
        if isinstance(first.quantity, OnSlice):
            shown = leading(said, _CLAIMS_SHOWN)
        _show_claims(shown, console)
        if hidden := len(said) - len(shown):
            console.print(f"  and {hidden} more in the certificate", highlight=False)


def _show_section(section: Section, console: Console) -> None:
    _show_list(console, section.heading, section.findings)
    if section.rows:
        console.print()
        _figures(console, section.header, section.rows[:_ROWS_SHOWN])
    if hidden := len(section.rows[_ROWS_SHOWN:]):
        console.print(f"  and {hidden} more in the certificate", highlight=False)


def _show_claims(said: Sequence[Statement], console: Console) -> None:
    columns = 4 if any(each.claim.lower is not None for each in said) else 3
    rows = (
        (each.label(), each.observed(), each.guaranteed(), each.at_best() or "") for each in said
    )
    _heading(console, "These bounds hold together, at the same δ")
    header = ("", "on the sample", *said[0].ends())
    _figures(console, header[:columns], (row[:columns] for row in rows))


def _heading(console: Console, title: str) -> None:
    console.print()
    console.print(_text(title), style="bold", soft_wrap=True)


def _figures(console: Console, header: Sequence[str] | None, rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, show_header=header is not None, header_style="", pad_edge=False)
    for index, title in enumerate(header or ("", "")):
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    console.print(Padding.indent(table, 2))


def _text(text: str) -> Text:
    return Text(printable(text))
