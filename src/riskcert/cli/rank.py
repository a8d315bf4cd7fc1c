"""riskcert rank"""

from typing import TYPE_CHECKING, Annotated

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver
from riskcert.cli.reading import with_table

if TYPE_CHECKING:
    from riskcert.evidence.table import LossTable


@with_table
def rank(
    table: "LossTable",
    delta: options.Delta = 0.05,
    top: Annotated[int, typer.Option(metavar="K", help="Say who is surely among the K best.")] = 3,
    tried: options.Tried = None,
    attempts: options.Attempts = 1,
    note: options.Notes = None,
    as_json: options.AsJson = False,
    output: options.Output = None,
) -> None:
    """Give every candidate a range of ranks, all valid together."""
    from riskcert.api import ranking

    certificate = ranking.rank(
        table, delta, top=top, tried=tried, attempts=attempts, note=options.notes_of(note)
    )
    deliver(certificate, as_json=as_json, output=output)
