"""The commands that certify a table: certify, compare, gate, rank and threshold."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import riskcert
from riskcert.api import keywords
from riskcert.cli.flags import AsJson, Output, Sources, opened, with_flags_for
from riskcert.cli.output import ChangesFile, Explain, deliver, note
from riskcert.errors import refusal
from riskcert.options import GATE


@with_flags_for("delta", *keywords.CERTIFY)
def certify(
    sources: Sources,
    output: Output = None,
    as_json: AsJson = False,
    explain: Explain = False,
    **options: Any,
) -> None:
    """Bound the true risk of the best candidate in a table or in evaluation logs."""
    table, asked = opened(sources, options)
    deliver(riskcert.certify(table, **asked), as_json=as_json, output=output, explain=explain)


@with_flags_for("delta", *keywords.COMPARE)
def compare(
    sources: Sources,
    baseline: Annotated[
        str, typer.Option(metavar="NAME", help=keywords.declared()["baseline"].help)
    ],
    output: Output = None,
    as_json: AsJson = False,
    explain: Explain = False,
    changes: ChangesFile = None,
    **options: Any,
) -> None:
    """Bound how much better than a baseline each candidate is.

    A gate is on the difference: --max-risk 0 demands that a candidate is no worse than the
    baseline, and --min-score 0.02 that it scores at least 0.02 more.
    """
    table, asked = opened(sources, options | {"baseline": baseline})
    certificate = riskcert.compare(table, **asked)
    deliver(
        certificate, as_json=as_json, output=output, explain=explain, table=table, changes=changes
    )


@with_flags_for("block_on", "note", "scheduler")
def gate(
    protocol: Annotated[
        Path, typer.Argument(metavar="PROTOCOL", help="A TOML file, written before the results.")
    ],
    sources: Sources,
    history: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Record this attempt on sealed rows, and show only whether it passed.",
            rich_help_panel=GATE,
        ),
    ] = None,
    reveal: Annotated[
        bool,
        typer.Option(
            "--reveal", help="Show its certificate, which closes the history.", rich_help_panel=GATE
        ),
    ] = False,
    output: Output = None,
    as_json: AsJson = False,
    explain: Explain = False,
    changes: ChangesFile = None,
    **options: Any,
) -> None:
    """Exit 1 unless every requirement of a protocol is certified.

    The protocol fixes δ and, in its table [read], how the files are read. No flag changes those.
    """
    from riskcert.api.gating import GateRun

    if history and not reveal and (output or explain or changes):
        raise refusal(
            "A history shows only passed or not. Leave out {output=}, {explain=True} and "
            "{changes=}, or add {reveal=True}, which closes it."
        )
    if history and history.resolve() in (each.resolve() for each in (output, changes) if each):
        raise refusal("The history would be overwritten. Give {history=} a file of its own.")
    run = GateRun(protocol, sources, options.get("block_on"), options.get("scheduler"))
    if history and not reveal:
        attempt = run.attempt(history)
        typer.echo(json.dumps(asdict(attempt)) if as_json else attempt)
        if not attempt.passed:
            note(
                "Results that cannot be read do not pass either, so try the protocol on open rows."
            )
        raise typer.Exit(0 if attempt.passed else 1)
    certificate = run.certificate(history, reveal=reveal, note=options.get("note"), progress=True)
    table = run.table()
    for line in table.notes:
        note(line)
    deliver(
        certificate, as_json=as_json, output=output, explain=explain, table=table, changes=changes
    )


@with_flags_for("delta", *keywords.RANK)
def rank(
    sources: Sources,
    top: Annotated[int, typer.Option(metavar="K", help="Say who is surely among the K best.")] = 3,
    output: Output = None,
    as_json: AsJson = False,
    explain: Explain = False,
    **options: Any,
) -> None:
    """Give every candidate a range of ranks, all valid together."""
    table, asked = opened(sources, options)
    deliver(riskcert.rank(table, top=top, **asked), as_json=as_json, output=output, explain=explain)


def _target(text: str) -> Any:
    return typer.Option(metavar="X", help=text)


@with_flags_for("delta", *keywords.THRESHOLD)
def threshold(
    sources: Sources,
    confidence: Annotated[
        str, typer.Option(metavar="COLUMN", help="Rows at or above the threshold are accepted.")
    ],
    max_risk: Annotated[float | None, _target("The most error among the answered rows.")] = None,
    min_score: Annotated[float | None, _target("Or the least accuracy among them.")] = None,
    min_precision: Annotated[float | None, _target("The least precision.")] = None,
    min_recall: Annotated[float | None, _target("The least recall.")] = None,
    max_fpr: Annotated[float | None, _target("The greatest false-positive rate.")] = None,
    output: Output = None,
    as_json: AsJson = False,
    explain: Explain = False,
    **options: Any,
) -> None:
    """Pick the confidence above which a model answers, or calls a row positive.

    --value says whether each answer was right (--scores) or wrong (--losses). For precision, recall
    and the false-positive rate, which may be combined, it is the true label: 1 for positive. If no
    threshold passes, the exit status is 1.
    """
    of_labels = {"min_precision": min_precision, "min_recall": min_recall, "max_fpr": max_fpr}
    if any(target is not None for target in of_labels.values()):
        options.setdefault("direction", "scores")  # a label has no direction to declare
    table, asked = opened(sources, options | {"confidence": confidence})
    certificate = riskcert.threshold(
        table, max_risk=max_risk, min_score=min_score, **of_labels, **asked
    )
    deliver(certificate, as_json=as_json, output=output, explain=explain)
