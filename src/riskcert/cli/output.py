"""Results go to standard output, notes to standard error."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from riskcert.certificate.document import Certificate


def note(text: str) -> None:
    from riskcert.text import printable

    typer.echo(printable(text), err=True)


def deliver(certificate: "Certificate", *, as_json: bool, output: Path | None) -> None:
    """Save and show a certificate, then exit 1 if it fails its gate."""
    from rich.console import Console

    from riskcert.report.gate import gate_line
    from riskcert.report.terminal import show_certificate
    from riskcert.report.verdicts import verdict_lines

    gate = certificate.gate
    if output is not None:
        certificate.save(output)
    if as_json:
        typer.echo(certificate.to_json().encode(), nl=False)
        for text in verdict_lines(certificate):
            note(text)
        for text in () if gate else certificate.warnings:
            note(f"Warning: {text}")
    else:
        show_certificate(certificate, Console())
    if output is not None:
        note(f"Saved the certificate to {output}.")
    if gate:
        line = gate_line(certificate, gate)
        typer.echo(line if as_json else f"\n{line}", err=as_json)
        if not gate.passed:
            raise typer.Exit(1)
