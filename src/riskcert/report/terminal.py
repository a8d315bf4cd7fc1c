"""A certificate on the terminal. Every name passes through `Text`, so none is read as markup."""

import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from riskcert.certificate.document import Certificate
from riskcert.report import wording
from riskcert.report.text import printable

_CLAIMS_SHOWN = 10


def show_certificate(certificate: Certificate, console: Console) -> None:
    console.print(Text(wording.guarantee_sentence(certificate), style="bold"), soft_wrap=True)

    _heading(console, f"Parts of the bound ({wording.method_line(certificate)})")
    _figures(console, None, wording.part_figures(certificate.claims[0]))

    if len(certificate.claims) > 1:
        _show_claims(certificate, console)
    for status, title in (("declared", "Assumed, not checked"), ("checked", "Checked")):
        texts = [item.text for item in certificate.assumptions if item.status == status]
        show_list(console, title, texts)


def show_list(console: Console, title: str, items: Sequence[str]) -> None:
    if items:
        _heading(console, title)
    for item in map(printable, items):
        lines = textwrap.fill(item, console.width, initial_indent="  - ", subsequent_indent="    ")
        console.print(Text(lines), soft_wrap=True)


def _show_claims(certificate: Certificate, console: Console) -> None:
    claims = certificate.claims[:_CLAIMS_SHOWN]
    ends = ["at most", "at least"][:: -1 if wording.speaks_of_scores(claims[0]) else 1]
    columns = 4 if any(claim.lower is not None for claim in claims) else 3
    rows = (
        (
            wording.claim_label(c),
            wording.observed(c),
            wording.guaranteed(c),
            wording.at_best(c) or "",
        )
        for c in claims
    )
    _heading(console, "These bounds hold together, at the same δ")
    _figures(console, ("", "on the sample", *ends)[:columns], (row[:columns] for row in rows))
    if hidden := len(certificate.claims) - len(claims):
        console.print(f"  and {hidden} more in the certificate", highlight=False)


def _heading(console: Console, title: str) -> None:
    console.print()
    console.print(_text(title), style="bold", soft_wrap=True)


def _figures(
    console: Console, header: tuple[str, ...] | None, rows: Iterable[tuple[str, ...]]
) -> None:
    table = Table(box=None, show_header=header is not None, header_style="", pad_edge=False)
    for index, title in enumerate(header or ("", "")):
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    console.print(Padding.indent(table, 2))


def _text(text: str) -> Text:
    return Text(printable(text))
