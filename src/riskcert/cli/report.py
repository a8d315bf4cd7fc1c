"""riskcert report"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from riskcert.cli import options
from riskcert.cli.output import note


def report(
    certificate: Annotated[Path, typer.Argument(metavar="CERTIFICATE")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A self-contained page (.html), Markdown (.md) or JUnit XML (.xml).",
        ),
    ],
    format: Annotated[
        Literal["html", "markdown", "summary", "junit"] | None,
        typer.Option(help="If the name does not say. A summary is Markdown for a pull request."),
    ] = None,
    max_risk: options.MaxRisk = None,
    min_score: options.MinScore = None,
) -> None:
    """Verify a certificate, and write a report that a reviewer or a CI server can read."""
    from riskcert.certificate.gate import Limit
    from riskcert.certificate.loading import load
    from riskcert.report import save
    from riskcert.report.gate import gate_line, regated

    save(certificate, output, max_risk=max_risk, min_score=min_score, format=format)
    note(f"Verified the certificate and saved the report to {output}.")
    loaded = load(certificate)
    if gate := regated(loaded, Limit(max_risk, min_score)):
        typer.echo(gate_line(loaded, gate))
        if not gate.passed:
            raise typer.Exit(1)
