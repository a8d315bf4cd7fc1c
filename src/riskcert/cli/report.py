"""riskcert report"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from riskcert.cli.flags import with_flags_for
from riskcert.cli.output import note


@with_flags_for("max_risk", "min_score", "require")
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
    **options: Any,
) -> None:
    """Verify a certificate, and write a report that a reviewer or a CI server can read."""
    from riskcert.report import save
    from riskcert.report.content import Report

    save(certificate, output, format=format, **options)
    note(f"Verified the certificate and saved the report to {output}.")
    if options.keys() - {"require"} and (verdict := Report(certificate, **options).verdict):
        typer.echo(verdict[1])
        if not verdict[0]:
            raise typer.Exit(1)
