"""riskcert verify"""

import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from riskcert.cli.output import Explain
from riskcert.errors import refusal
from riskcert.text import printable

# An option takes one value, so the rest of "--data a b c" arrives as arguments.
MoreData = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")]


def all_data(data: list[str] | None, more: list[str] | None) -> list[str] | None:
    if more and not data:
        raise refusal(
            "Unexpected {path}. Give one certificate, and data after {data=}.", path=more[0]
        )
    return [*data, *(more or ())] if data else None


def verify(
    certificate: Annotated[Path, typer.Argument(metavar="CERTIFICATE")],
    more_data: MoreData = None,
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE...", help="The table or logs: recompute their statistics and hash too."
        ),
    ] = None,
    explain: Explain = False,
) -> None:
    """Replay a certificate in ball arithmetic, independently of the code that issued it.

    The exit status says whether the certificate holds, whatever the verdict of its gate.
    """
    from msgspec.structs import replace

    from riskcert.report import brief
    from riskcert.report.explanations import HEADINGS
    from riskcert.report.verdicts import outcome_of
    from riskcert.verifier import verification

    result = verification.verify(certificate, data=all_data(data, more_data))
    checked = replace(result.certificate, columns=result.columns)
    typer.echo(f"Verified. {brief.claim_line(checked)}")
    if outcome := outcome_of(checked):
        typer.secho(outcome.line, bold=True, fg=brief.COLOURS[outcome.gate.verdict])
    if sample := brief.read_line(checked):
        typer.echo(printable(sample))
    for text in result.warnings:
        typer.secho(printable(f"Warning: {text}"), fg="yellow")
    if data:
        typer.echo("Recomputed its arithmetic, and its statistics and hash from the data.")
    else:
        advice = " --data FILE... recounts them." * bool(checked.reading)
        typer.echo(f"Recomputed its arithmetic, from the statistics that it states.{advice}")
    if not explain:
        typer.secho(f"{brief.assumed_line(checked)} --explain shows the rest.", dim=True)
        return
    for key, lines in brief.origin_lists(checked).items():
        _show_list(HEADINGS[key], lines)
    _show_list("Recomputed", result.recomputed)
    _show_list("Only declared", result.declared)


def _show_list(title: str, items: Sequence[str]) -> None:
    """Not the report's own, which would load the issuer's bounds."""
    if items:
        typer.secho(f"\n{title}", bold=True)
    width = shutil.get_terminal_size().columns
    for item in map(printable, items):
        typer.echo(textwrap.fill(item, width, initial_indent="  - ", subsequent_indent="    "))
