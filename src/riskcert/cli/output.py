"""Results go to standard output, notes to standard error."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from riskcert.certificate.document import Certificate
    from riskcert.report.gate import Gate


def note(text: str) -> None:
    from riskcert.report.text import printable

    typer.echo(printable(text), err=True)


def deliver(
    certificate: "Certificate", *, as_json: bool, output: Path | None, gate: "Gate | None" = None
) -> None:
    """Save and show a certificate, then exit 1 if it fails the gate."""
    from rich.console import Console

    from riskcert.report.terminal import show_certificate

    verdict = gate.judge(certificate.claims[0]) if gate else None
    if output is not None:
        certificate.save(output)
    if as_json:
        typer.echo(certificate.to_json().encode(), nl=False)
    else:
        show_certificate(certificate, Console())
    if output is not None:
        note(f"Saved the certificate to {output}.")
    if verdict:
        passed, sentence = verdict
        typer.echo(sentence if as_json else f"\n{sentence}", err=as_json)
        if not passed:
            raise typer.Exit(1)
