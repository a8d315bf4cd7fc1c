"""A certificate on the terminal. Every name passes through `Text`, so none is read as markup."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.statement import Statement
from riskcert.report import brief
from riskcert.report.explanations import HEADINGS, leading
from riskcert.report.outlook import outlook
from riskcert.report.sections import Section
from riskcert.report.sections.table import section_of
from riskcert.report.verdicts import outcome_of
from riskcert.text import printable

if TYPE_CHECKING:
    from riskcert.report.changes import Changes

_CLAIMS_SHOWN = 10
_ROWS_SHOWN = 40
_PAIRS_SHOWN = 3


def show_certificate(
    certificate: Certificate,
    console: Console,
    changes: Sequence["Changes"] = (),
    *,
    explain: bool = False,
) -> None:
    """About ten lines and, to `explain` them, the figures and assumptions that they rest on."""
    outcome, section = outcome_of(certificate), section_of(certificate)
    if outcome:
        _line(console, outcome.line, f"bold {brief.COLOURS[outcome.gate.verdict]}")
    _line(console, brief.claim_line(certificate), "" if outcome else "bold")
    for text in section.findings if section else ():
        _line(console, text)
    if not explain:
        _line(console, brief.others_line(certificate))
    _line(console, brief.sample_line(certificate))
    for text in certificate.warnings:
        _line(console, f"Warning: {text}", "yellow")
    for at, each in enumerate(changes[: None if explain else _PAIRS_SHOWN]):
        _line(console, each.headline())
        for text in each.details() if explain or not at else ():
            _line(console, f"  {text}")
    for text in outlook(certificate):
        _line(console, text)
    if explain:
        _explain(certificate, section, console)
    else:
        _line(console, f"{brief.assumed_line(certificate)} --explain shows the rest.", "dim")


def _explain(certificate: Certificate, section: Section | None, console: Console) -> None:
    if not (section and section.stands_alone):
        _show_parts_and_claims(certificate, console)
    if section:
        _show_table(section, console)
    for key, lines in brief.origin_lists(certificate).items():
        _show_list(console, HEADINGS[key], lines)
    for status, title in (("declared", "Assumed, not checked"), ("checked", "Checked")):
        texts = [item.text for item in certificate.assumptions if item.status == status]
        _show_list(console, title, texts)


def verdict_text(certificate: Certificate) -> str:
    """The verdict, the claim, what to do next and any table of slices or requirements."""
    console = Console(file=(text := io.StringIO()), width=100, color_system=None)
    outcome = outcome_of(certificate)
    for line in (outcome.line if outcome else "", brief.claim_line(certificate)):
        _line(console, line)
    for line in (*(f"Warning: {each}" for each in certificate.warnings), *outlook(certificate)):
        _line(console, line)
    if section := section_of(certificate):
        _show_table(section, console)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _line(console: Console, text: str, style: str = "") -> None:
    if text:
        console.print(_text(text), style=style, soft_wrap=True)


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


def _show_table(section: Section, console: Console) -> None:
    if section.rows:
        _heading(console, section.heading)
        _line(console, section.caption)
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
