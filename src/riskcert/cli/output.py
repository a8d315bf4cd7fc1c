"""Results go to standard output, notes to standard error."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskcert.options import OUTPUT

if TYPE_CHECKING:
    from riskcert.certificate.document import Certificate
    from riskcert.evidence.table import LossTable
    from riskcert.report.changes import Changes

Explain = Annotated[
    bool,
    typer.Option(
        "--explain", help="Also show the figures and assumptions behind it.", rich_help_panel=OUTPUT
    ),
]


def _replaceable(path: Path | None) -> Path | None:
    """Found out before the work starts."""
    from riskcert.errors import InputError

    try:
        if path is not None:
            from riskcert.report.changes import check_replaceable

            check_replaceable(path)
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    return path


ChangesFile = Annotated[
    Path | None,
    typer.Option(
        "--changes",
        metavar="FILE.csv",
        help="Save a row for each example whose result differs from the baseline's.",
        callback=_replaceable,
        rich_help_panel=OUTPUT,
    ),
]


def note(text: str) -> None:
    from riskcert.text import printable

    typer.echo(printable(text), err=True)


def deliver(
    certificate: "Certificate",
    *,
    as_json: bool,
    output: Path | None,
    explain: bool = False,
    table: "LossTable | None" = None,
    changes: Path | None = None,
) -> None:
    """Save and show a certificate, then exit 1 if its gate blocks.

    With the `table` that it was issued for, a comparison also says what changed.
    """
    from rich.console import Console

    from riskcert.report.terminal import show_certificate

    if output is not None:
        certificate.save(output)
    found: Sequence[Changes] = ()
    if table is not None:
        from riskcert.report.changes import changes_in

        found = changes_in(table, certificate, changes)
    if as_json:
        typer.echo(certificate.to_json().encode(), nl=False)
    show_certificate(certificate, Console(stderr=as_json), found, explain=explain)
    saved = {"the certificate": output, "the changes": changes}
    if places := [f"{what} to {path}" for what, path in saved.items() if path is not None]:
        note(f"Saved {' and '.join(places)}.")
    if certificate.gate and certificate.gate.blocks:
        raise typer.Exit(1)
