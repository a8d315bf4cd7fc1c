"""riskcert report"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from riskcert.cli.flags import with_flags_for
from riskcert.cli.output import note
from riskcert.cli.verify import MoreData, all_data


@with_flags_for("max_risk", "min_score", "require", "block_on")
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
    more_data: MoreData = None,
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE...", help="The table or logs: recount them, and say what changed."
        ),
    ] = None,
    format: Annotated[
        Literal["html", "markdown", "summary", "junit", "every-eval-ever", "in-toto"] | None,
        typer.Option(
            help="If the name does not say. A summary is Markdown for a pull request, and the last "
            "two are JSON for those tools."
        ),
    ] = None,
    **options: Any,
) -> None:
    """Verify a certificate, and write a report that a reviewer or a CI server can read."""
    from riskcert.certificate.gate import Limit
    from riskcert.report.writing import save_report

    require, sources = options.pop("require", ()), all_data(data, more_data)
    limit = Limit(**options)
    outcome = save_report(certificate, output, format, limit, require, sources).outcome
    note(f"Verified the certificate and saved the report to {output}.")
    if limit.is_set and outcome:
        typer.echo(outcome.line)
        if outcome.gate.blocks:
            raise typer.Exit(1)
