"""riskcert gate"""

from pathlib import Path
from typing import Annotated

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver
from riskcert.cli.output import note as say
from riskcert.errors import InputError


def gate(
    protocol: Annotated[
        Path, typer.Argument(metavar="PROTOCOL", help="A TOML file, written before the results.")
    ],
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Tables, harness logs, folders or quoted globs; - is standard input.",
        ),
    ],
    note: options.Notes = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Read on this Dask cluster.")
    ] = None,
    as_json: options.AsJson = False,
    output: options.Output = None,
) -> None:
    """Exit 1 unless every requirement of a protocol is certified.

    The protocol fixes δ and, in its table [read], how the files are read. No flag changes those.
    """
    from riskcert.api.gating import gate_table, load_protocol
    from riskcert.readers.opening import read_with
    from riskcert.rules.assembly import with_notes

    text, plan = load_protocol(protocol)
    try:
        table = read_with(sources, plan.reading(), scheduler=scheduler, progress=True)
        for line in table.notes:
            say(line)
        certificate = gate_table(text, plan, table)
    except InputError as error:
        # A protocol's keys are the library's keywords, so its remedies are given as those.
        raise InputError(str(error)) from error
    deliver(with_notes(certificate, options.notes_of(note)), as_json=as_json, output=output)
