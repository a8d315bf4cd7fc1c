"""The commands that certify a table: certify, compare, gate, rank and threshold."""

from pathlib import Path
from typing import Annotated, Any

import typer

import riskcert
from riskcert.api import keywords
from riskcert.cli.flags import AsJson, Output, Sources, opened, with_flags_for
from riskcert.cli.output import deliver, note


@with_flags_for("delta", *keywords.CERTIFY)
def certify(
    sources: Sources, output: Output = None, as_json: AsJson = False, **options: Any
) -> None:
    """Bound the true risk of the best candidate in a table or in evaluation logs."""
    table, asked = opened(sources, options)
    deliver(riskcert.certify(table, **asked), as_json=as_json, output=output)


@with_flags_for("delta", *keywords.COMPARE)
def compare(
    sources: Sources,
    baseline: Annotated[
        str, typer.Option(metavar="NAME", help=keywords.declared()["baseline"].help)
    ],
    output: Output = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Bound how much better than a baseline each candidate is.

    A gate is on the difference: --max-risk 0 demands that a candidate is no worse than the
    baseline, and --min-score 0.02 that it scores at least 0.02 more.
    """
    table, asked = opened(sources, options | {"baseline": baseline})
    deliver(riskcert.compare(table, **asked), as_json=as_json, output=output)


@with_flags_for("block_on", "note", "scheduler")
def gate(
    protocol: Annotated[
        Path, typer.Argument(metavar="PROTOCOL", help="A TOML file, written before the results.")
    ],
    sources: Sources,
    output: Output = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Exit 1 unless every requirement of a protocol is certified.

    The protocol fixes δ and, in its table [read], how the files are read. No flag changes those.
    """
    from riskcert.api.gating import gate_table, load_protocol, protocol_table
    from riskcert.rules.assembly import with_notes

    text, plan = load_protocol(protocol, options.get("block_on"))
    table = protocol_table(plan, sources, scheduler=options.get("scheduler"), progress=True)
    for line in table.notes:
        note(line)
    certificate = with_notes(gate_table(text, plan, table), options.get("note"))
    deliver(certificate, as_json=as_json, output=output)


@with_flags_for("delta", *keywords.RANK)
def rank(
    sources: Sources,
    top: Annotated[int, typer.Option(metavar="K", help="Say who is surely among the K best.")] = 3,
    output: Output = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Give every candidate a range of ranks, all valid together."""
    table, asked = opened(sources, options)
    deliver(riskcert.rank(table, top=top, **asked), as_json=as_json, output=output)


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
    deliver(certificate, as_json=as_json, output=output)
