"""Above which confidence should a model answer, or call a row positive?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from riskcert.api.arguments import Missing, issue_for_table, table_of
from riskcert.certificate.document import Certificate
from riskcert.certificate.families import SUPPLIED
from riskcert.certificate.reading import ReadOptions, confidence_measure
from riskcert.errors import InputError
from riskcert.evidence.cuts import cuts_of_block
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.queries import ask
from riskcert.evidence.table import LossTable
from riskcert.messages import listed
from riskcert.readers.opening import open_table
from riskcert.rules.assembly import with_gate, with_notes
from riskcert.rules.budget import Budget
from riskcert.rules.thresholds import argue_threshold, checked_targets


def threshold(
    losses: Any = None,
    delta: float = 0.05,
    *,
    confidence: Any,
    scores: Any = None,
    labels: Any = None,
    value: str | None = None,
    max_risk: float | None = None,
    min_score: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    max_fpr: float | None = None,
    missing: Missing = "refuse",
    attempts: int = 1,
    strict: bool = False,
    note: Mapping[str, object] | None = None,
) -> Certificate:
    """Pick the threshold that accepts the most rows while its targets are certified.

    Args:
        losses: 1 where the model's answer is wrong and 0 where it is right: an array, a data
            frame, a path, or a table from `read`. Arguments not listed here are those of `certify`.
        confidence: The column with each row's confidence, or an array of them. Any scale will do.
            Rows at or above the threshold are accepted.
        scores: Instead of `losses`: 1 where the answer is right.
        labels: Instead of those, for the last three targets: 1 where the row is truly positive.
        value: The column of a frame or file that holds those values.
        max_risk: The most error among the answered rows.
        min_score: Or the least accuracy among them.
        min_precision: The least precision. It and the next two may be combined, and share δ.
        min_recall: The least recall. Alone, it asks for the highest threshold that passes.
        max_fpr: The greatest false-positive rate.

    Returns:
        A certificate with a claim for each target, and the threshold in `predictor.threshold`. If
        none passes, that is None, `gate.passed` is False, and `warnings` has a guide.

    Examples:
        >>> sureness = [row / 1000 for row in range(1000)]
        >>> wrong = [int(row < 300 and row % 2) for row in range(1000)]
        >>> threshold(wrong, confidence=sureness, max_risk=0.05).predictor.threshold
        0.254
    """
    budget = Budget(delta, attempts)
    targets = checked_targets(
        {
            "error rate": max_risk,
            "accuracy": min_score,
            "precision": min_precision,
            "recall": min_recall,
            "false-positive rate": max_fpr,
        }
    )
    given = [each for each in (losses, scores, labels) if each is not None]
    if len(given) != 1:
        raise InputError("Give one of losses (1 is wrong), scores= (1 is right) and labels=.")
    of_labels = targets[0].quantity.of_labels
    if labels is not None and not of_labels:
        raise InputError(
            "labels= is for precision, recall and the false-positive rate. For the error among "
            "answered rows, say which answers were right with scores=."
        )
    direction: Literal["losses", "scores"] = "scores" if losses is None else "losses"
    if isinstance(given[0], LossTable):
        table = _reopened(
            table_of(losses, scores or labels, None, missing, False), confidence, value
        )
    else:
        table = _opened(given[0], confidence, value, direction, missing)
    table = table.settled(strict=strict)
    if of_labels and (not table.scale.scores or table.options.label):
        raise InputError(
            "Precision, recall and the false-positive rate need each row's true label, with 1 for "
            "positive. Name that column with --value, and use neither --losses nor --label."
        )
    if table.options.measures[0].value in (table.options.value, table.options.label):
        raise InputError(
            "--confidence names the column of the outcomes, which is not known when the model is "
            "in use. Give it the column of the model's own confidence."
        )
    if len(table.names) > 1:
        raise InputError(
            f"A threshold is for one model, and the table has {listed(table.names)}. Name its "
            "column with --value, or choose one with --only."
        )

    answers = ask(table, [cuts_of_block])
    arguments, guide = argue_threshold(answers.summaries[0], targets, budget.available, SUPPLIED)
    guided = replace(table, doubts=(*table.doubts, *map(Doubt, guide)))
    issued = issue_for_table(arguments, budget, guided, answers)
    return with_notes(with_gate(issued, targets[0].limit), note)


def _reopened(table: LossTable, confidence: object, value: str | None) -> LossTable:
    if not isinstance(confidence, str) or value is not None or table.reopen is None:
        raise InputError(
            "With a table from riskcert.read, give confidence= the name of a column, and give "
            "value= to read."
        )
    options = msgspec.structs.replace(table.options, measures=(confidence_measure(confidence),))
    return table if options == table.options else table.reopen(options)


def _opened(
    source: Any,
    confidence: Any,
    value: str | None,
    direction: Literal["losses", "scores"],
    missing: Missing,
) -> LossTable:
    if missing not in ("refuse", "worst"):
        raise InputError(f"missing is {missing!r}. Give 'refuse' or 'worst'.")
    if not isinstance(confidence, str):
        source, confidence, value = _two_columns(source, confidence), "confidence", "value"
    measures = (confidence_measure(confidence),)
    options = ReadOptions(direction=direction, missing=missing, value=value, measures=measures)
    return open_table(source, options)


def _two_columns(values: Any, confidences: Any) -> pl.DataFrame:
    try:
        first, second = (
            np.ma.filled(np.ma.asarray(each, dtype=np.float64), np.nan)
            for each in (values, confidences)
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            f"With an array of confidences, give an array of 0 and 1 beside it ({error})."
        ) from error
    if first.ndim != 1 or first.shape != second.shape:
        raise InputError(
            f"The values have the shape {first.shape} and the confidences {second.shape}. Give "
            "one number of each for every row."
        )
    return pl.DataFrame({"value": first, "confidence": second})
