"""riskcert threshold"""

import functools
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver
from riskcert.cli.reading import with_table

if TYPE_CHECKING:
    from riskcert.evidence.table import LossTable

_OF_LABELS = ("min_precision", "min_recall", "max_fpr")


def _target(text: str) -> Any:
    return typer.Option(metavar="X", help=text)


@with_table
def _threshold(
    table: "LossTable",
    confidence: Annotated[
        str, typer.Option(metavar="COLUMN", help="Rows at or above the threshold are accepted.")
    ],
    max_risk: Annotated[float | None, _target("The most error among the answered rows.")] = None,
    min_score: Annotated[float | None, _target("Or the least accuracy among them.")] = None,
    min_precision: Annotated[float | None, _target("The least precision.")] = None,
    min_recall: Annotated[float | None, _target("The least recall.")] = None,
    max_fpr: Annotated[float | None, _target("The greatest false-positive rate.")] = None,
    delta: options.Delta = 0.05,
    attempts: options.Attempts = 1,
    note: options.Notes = None,
    as_json: options.AsJson = False,
    output: options.Output = None,
) -> None:
    """Pick the confidence above which a model answers, or calls a row positive.

    --value says whether each answer was right (--scores) or wrong (--losses). For precision, recall
    and the false-positive rate, which may be combined, it is the true label: 1 for positive. If no
    threshold passes, the exit status is 1.
    """
    from riskcert.api import thresholding

    certificate = thresholding.threshold(
        table,
        delta,
        confidence=confidence,
        max_risk=max_risk,
        min_score=min_score,
        min_precision=min_precision,
        min_recall=min_recall,
        max_fpr=max_fpr,
        attempts=attempts,
        note=options.notes_of(note),
    )
    deliver(certificate, as_json=as_json, output=output)


@functools.wraps(_threshold)
def threshold(**arguments: Any) -> None:
    if any(arguments[name] is not None for name in _OF_LABELS) and not arguments["losses"]:
        arguments["scores"] = True  # a label has no direction to declare
    _threshold(**arguments)


threshold.__name__ = "threshold"
