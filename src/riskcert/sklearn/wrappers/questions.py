"""What a wrapped model is certified for: each loss, its rows and its share of δ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.rounding import share_of
from riskcert.certificate.records import Assumption, Predictor, Scale
from riskcert.errors import InputError
from riskcert.evidence.blocks import checked_scale, to_block
from riskcert.evidence.summary import Summariser, Summary
from riskcert.rules.assembly import Argument, checked, declared
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior
from riskcert.sklearn.checks import Labels, as_input_error, checked_choice, class_positions
from riskcert.sklearn.models import predicted_positions

Values = NDArray[Any]

_REGRESSION_LOSSES: dict[str, Callable[[Values, Values], Values]] = {
    "absolute_error": lambda y, predicted: np.abs(y - predicted),
    "squared_error": lambda y, predicted: (y - predicted) ** 2,
}


@dataclass(frozen=True)
class Question:
    """`losses` maps targets and predictions to losses. `share` is this question's part of δ.

    With `subject`, only the rows of that class count. Given which rows those are, they are iid
    draws from the class, so the bound holds at whatever count they come to.
    """

    loss: str
    losses: Callable[[Values, Values], Values]
    scale: Scale = field(default_factory=Scale)
    share: Fraction = Fraction(1)
    subject: Any = None
    assumptions: tuple[Assumption, ...] = ()

    def summary(self, names: Sequence[str], y: Values, predictions: Sequence[Values]) -> Summary:
        rows = np.arange(len(y)) if self.subject is None else y == self.subject
        table = np.column_stack([self.losses(y[rows], each[rows]) for each in predictions])
        return Summariser(names)(to_block(table, self.scale))

    def event(self, summary: Summary, prior: Prior, delta: float) -> Event:
        """One event for all candidates, so that the winner may be picked on these very rows."""
        return Event(
            summary,
            prior,
            share_of(delta, self.share.numerator, self.share.denominator),
            bound="exact" if self.loss == "0-1" else "tiered-betting",
            scale=self.scale,
            loss=self.loss,
        )

    def argue(self, event: Event, winner: int, predictor: Predictor) -> Argument:
        argument = event.argue([Choice.on(winner)])
        claim = msgspec.structs.replace(argument.claims[0], predictor=predictor)
        about = "the error rate" if self.loss == "0-1" else f"the mean {self.loss}"
        if self.subject is not None:
            claim = msgspec.structs.replace(claim, quantity="class risk", subject=str(self.subject))
            about += f" on class {self.subject}"
        shares = tuple(msgspec.structs.replace(each, purpose=about) for each in argument.shares)
        return Argument(argument.proof, shares, (claim,), self.assumptions)


def classification_questions(costs: Any, classes: Labels, rated: Labels | None) -> list[Question]:
    """The cost, the error rate and the error on each `rated` class, the first as the headline.

    The three kinds share δ equally. `rated` must not come from the certifying rows.
    """
    error = Question("0-1", np.not_equal)
    kinds = [[error]]
    if costs is not None:
        kinds.insert(0, [_cost_question(costs, classes)])
    if rated is not None:
        origin = checked("The classes that have a bound were listed without the certifying rows.")
        kinds.append([replace(error, subject=label, assumptions=(origin,)) for label in rated])
    return [
        replace(question, share=Fraction(1, len(kinds) * len(kind)))
        for kind in kinds
        for question in kind
    ]


def _cost_question(costs: Any, classes: Labels) -> Question:
    if hasattr(costs, "columns"):
        costs, classes = _in_label_order(costs, classes)
    try:
        matrix = np.array(costs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"costs must be a square matrix of numbers: {error}") from error
    if matrix.shape != (len(classes),) * 2:
        raise InputError(
            f"costs has shape {matrix.shape}, but the classes are {classes.tolist()}. Give a row "
            "for each true class and a column for each predicted one, in that order."
        )
    if not (np.isfinite(matrix).all() and matrix.min() < matrix.max()):
        raise InputError("The entries of costs must be finite, and not all the same.")

    def losses(y: Values, predicted: Values) -> Values:
        rows = class_positions(classes, y)
        if (rows < 0).any():
            raise InputError(f"costs has no row for the class {y[rows < 0].tolist()[0]!r}.")
        return matrix[rows, predicted_positions(classes, predicted)]

    covered = declared(
        "The cost matrix was fixed in advance and covers every class that can occur."
    )
    scale = checked_scale((matrix.min(), matrix.max()))
    return Question("cost", losses, scale, assumptions=(covered,))


def _in_label_order(costs: Any, classes: Labels) -> tuple[Any, Labels]:
    """A frame's entries and classes, by label value: pandas sorts categories in their own order."""
    wanted = (
        "A frame of costs must be a pandas frame with one labelled row and one labelled column "
        f"for each of the classes {classes.tolist()}, and labels of one type."
    )
    if not hasattr(costs, "iloc"):
        raise InputError(wanted)
    rows, columns = costs.index.tolist(), costs.columns.tolist()
    try:
        named = sorted(set(rows))
        complete = sorted(rows) == named == sorted(columns) and set(classes.tolist()) <= set(named)
    except TypeError as error:
        raise InputError(wanted) from error
    if not complete or any(label != label for label in named):  # NaN has no place in an order
        raise InputError(wanted)
    return costs.iloc[list(map(rows.index, named)), list(map(columns.index, named))], np.array(
        named
    )


def regression_question(loss: Any, loss_range: Any, clip: bool) -> Question:
    if loss_range is None:
        raise InputError(
            "A regressor's certificate needs loss_range=(low, high), the range of the loss on one "
            "row. Take it from what you know of the problem, not from these rows."
        )
    scale = checked_scale(loss_range)
    if callable(loss):
        name, raw = "bounded", loss
    else:
        checked_choice("loss", loss, *_REGRESSION_LOSSES)
        name, raw = loss.replace("_", " "), _REGRESSION_LOSSES[loss]
    span = f"[{scale.low:g}, {scale.high:g}]"

    def losses(y: Values, predicted: Values) -> Values:
        if not len(y):
            return np.empty(0)
        with as_input_error("The loss cannot be computed"), np.errstate(over="ignore"):
            values = np.asarray(raw(y, predicted), dtype=np.float64)
        if values.shape != y.shape or np.isnan(values).any():
            raise InputError(
                "The loss must be one number for each row, and never NaN. "
                "Check the model's predictions and the loss function."
            )
        inside = np.clip(values, scale.low, scale.high)
        if not clip and (inside != values).any():
            raise InputError(
                f"A row has the loss {values[inside != values][0]:g}, outside the declared "
                f"loss_range {span}. Declare the range that the loss can really take, or pass "
                "clip=True to certify the clipped loss."
            )
        return inside

    if clip:
        name = f"{'loss' if callable(loss) else name} clipped to {span}"
    stated = "The loss is clipped to" if clip else "On every possible row, the loss lies within"
    fixed = declared(f"{stated} {span}, a range fixed in advance.")
    return Question(name, losses, scale, assumptions=(fixed,))
