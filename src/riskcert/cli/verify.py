"""riskcert verify"""

from pathlib import Path
from typing import Annotated

import typer

from riskcert.errors import InputError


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
    from rich.console import Console

    from riskcert.certificate.document import guarantee
    from riskcert.report.gate import gate_line
    from riskcert.report.terminal import show_list, show_origin, show_warnings
    from riskcert.verifier import verification

    if more_data and not data:
        raise InputError(f"Unexpected {more_data[0]}. Give one certificate, and data after --data.")
    result = verification.verify(certificate, data=[*data, *(more_data or ())] if data else None)
    typer.echo(f"Verified. {guarantee(result.certificate)}")
    console, checked = Console(), result.certificate
    unsaid = result.warnings
    if checked.gate:
        typer.echo(gate_line(checked, checked.gate))
        unsaid = tuple(text for text in unsaid if text not in checked.warnings)
    show_warnings(console, unsaid)
    show_origin(console, checked, result.columns)
    show_list(console, "Recomputed", result.recomputed)
    show_list(console, "Only declared", result.declared)
