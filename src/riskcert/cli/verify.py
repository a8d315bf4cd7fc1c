"""riskcert verify"""

import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from riskcert.errors import refusal
from riskcert.text import printable


def verify(
    certificate: Annotated[Path, typer.Argument(metavar="CERTIFICATE")],
    # An option takes one value, so the rest of "--data a b c" arrives here.
    more_data: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE...", help="The table or logs: recompute their statistics and hash too."
        ),
    ] = None,
) -> None:
    """Replay a certificate in ball arithmetic, independently of the code that issued it."""
    from riskcert.certificate.document import guarantee
    from riskcert.report import origin
    from riskcert.verifier import verification

    if more_data and not data:
        raise refusal(
            "Unexpected {path}. Give one certificate, and data after {data=}.", path=more_data[0]
        )
    result = verification.verify(certificate, data=[*data, *(more_data or ())] if data else None)
    checked = result.certificate
    typer.echo(f"Verified. {guarantee(checked)}")
    unsaid = result.warnings
    if checked.gate:
        from riskcert.report.gate import gate_line

        typer.echo(line := gate_line(checked, checked.gate))
        unsaid = tuple(text for text in unsaid if printable(text) not in line)
    for text in unsaid:
        typer.secho(printable(f"Warning: {text}"), fg="yellow")
    _show_list("Columns", origin.column_lines(result.columns))
    _show_list("The issuer's own notes, which nothing checks", origin.note_lines(checked))
    _show_list("Recomputed", result.recomputed)
    _show_list("Only declared", result.declared)


def _show_list(title: str, items: Sequence[str]) -> None:
    """Not the report's own, which would load the issuer's bounds."""
    if items:
        typer.secho(f"\n{title}", bold=True)
    width = shutil.get_terminal_size().columns
    for item in map(printable, items):
        typer.echo(textwrap.fill(item, width, initial_indent="  - ", subsequent_indent="    "))
