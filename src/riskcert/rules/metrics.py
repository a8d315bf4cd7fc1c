"""Claims about fixed models from their predictions: the error rate, sensitivity, AUC and the like.

Given which rows meet a fixed condition, they are iid from it. So each metric is the mean of a loss
over some rows or hands, and takes the bound for one candidate. F1 is a monotone map of such a mean.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from riskcert.bounds.rounding import float_down, float_up
from riskcert.certificate.families import Family
from riskcert.certificate.proofs.metrics import F1Proof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.quantities import (
    AnyQuantity,
    Auc,
    BalancedAccuracy,
    Jaccard,
    Mean,
    Precision,
    Sensitivity,
    Specificity,
    Weighing,
)
from riskcert.certificate.records import Scale
from riskcert.errors import InputError
from riskcert.evidence.predictions import (
    Cases,
    Outputs,
    RowLosses,
    is_dealt,
    rows_follow_predictions,
    summarise_outputs,
)
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior

_OF_ONE_CLASS: dict[str, type[Sensitivity | Specificity | Precision | Jaccard | Auc]] = {
    "sensitivity": Sensitivity,
    "specificity": Specificity,
    "precision": Precision,
    "f1": Jaccard,
    "auc": Auc,
}
_OTHER_NAMES = {"recall": "sensitivity", "roc_auc": "auc"}
METRICS = ("error", "accuracy", "balanced_accuracy", *_OF_ONE_CLASS)


def error_rate(group: str | None = None, *, scores: bool = False) -> Mean:
    """Over rows or, given what a `group` is called, over groups that weigh the same."""
    scale = Scale(scores=scores)
    return Mean("0-1", scale) if group is None else Mean("error rate", scale, group)


def metric_quantities(
    metrics: object, classes: Sequence[object], pos_label: object = None, group: str | None = None
) -> list[AnyQuantity]:
    """What each of the `metrics` bounds. `classes` must not come from the certifying rows."""
    names = [metrics] if isinstance(metrics, str) else metrics
    if not (isinstance(names, list | tuple) and names):
        raise InputError(f"metrics is {metrics!r}. Give a list from {', '.join(METRICS)}.")
    quantities: list[AnyQuantity] = []
    of = error_rate(group, scores=True)
    of_hands = replace(of, loss="error rate")  # a hand's loss is a fraction
    for name in dict.fromkeys(_OTHER_NAMES.get(n, n) for n in (str(n).lower() for n in names)):
        if name not in METRICS:
            raise InputError(f"There is no metric {name!r}. Choose from {', '.join(METRICS)}.")
        if name == "f1" and group is not None:
            raise InputError(
                f"F1 is not a mean over {group}s, so it has no bound with groups. Ask for "
                "precision and sensitivity instead."
            )
        if name in _OF_ONE_CLASS:
            positive = _positive(classes, pos_label, name)
            quantities.append(_OF_ONE_CLASS[name](of_hands if name == "auc" else of, positive))
        elif name == "balanced_accuracy":
            quantities.append(BalancedAccuracy(of_hands, tuple(map(str, classes))))
        else:
            quantities.append(error_rate(group, scores=name == "accuracy"))
    return quantities


def weighted(quantity: AnyQuantity, weighing: Weighing | None) -> AnyQuantity:
    """The same quantity, where units count by their weights."""
    if weighing is None:
        return quantity
    if isinstance(quantity, Mean):
        return replace(quantity, weighing=weighing)
    if isinstance(quantity, Jaccard):
        raise InputError(
            "The bound on F1 counts each row once, so it takes no weights. Ask for precision and "
            "sensitivity instead."
        )
    if is_dealt(quantity):
        raise InputError(
            f"The bound on {quantity.measure()} deals units into hands in which each counts once, "
            "so it cannot be pooled or weighted. Ask for sensitivity and specificity instead."
        )
    return replace(quantity, of=weighted(quantity.of, weighing))


def _positive(classes: Sequence[object], pos_label: object, metric: str) -> str:
    if pos_label is None and len(classes) == 2:
        return str(classes[1])
    if pos_label not in classes:
        raise InputError(
            f"{metric} is about one class, and pos_label is {pos_label!r}. Give as pos_label one "
            f"of the classes that the model was trained on: {list(classes)}."
        )
    return str(classes[classes.index(pos_label)])


class MetricEvent:
    """One quantity for all the models, at δ × each one's prior mass, so that any may be picked."""

    def __init__(
        self,
        quantity: AnyQuantity,
        names: Sequence[str],
        cases: Cases,
        outputs: Sequence[Outputs],
        delta: float,
        *,
        prior: Prior | None = None,
        two_sided: bool = False,
        losses: RowLosses = np.not_equal,
    ) -> None:
        prior = prior or Prior.uniform(len(names))
        self._apart = rows_follow_predictions(quantity)
        parts = [slice(h, h + 1) for h in range(len(names))] if self._apart else [slice(None)]
        self._events = [
            Event(
                summarise_outputs(quantity, names[part], cases, outputs[part], losses),
                Prior(prior.masses[part], prior.origin),
                delta,
                quantity,
                two_sided=two_sided,
            )
            for part in parts
        ]

    def leader(self) -> int:
        """The model with the best bound."""
        if not self._apart:
            return self._events[0].leaders(1)[0]
        return int(np.argmin([e.argue([Choice.on(0)]).figures[0].upper for e in self._events]))

    def argue(self, model: int, family: Family) -> Argument:
        event, place = (self._events[model], 0) if self._apart else (self._events[0], model)
        argument = event.argue([Choice.on(place)], family)
        return _as_f1(argument) if isinstance(argument.proof.about(), Jaccard) else argument


def _as_f1(jaccard: Argument) -> Argument:
    assert isinstance(jaccard.proof, SelectionProof)
    (of,) = jaccard.figures
    figures = Figures(
        risk=float_up(_f1_loss(of.risk)),
        steps=tuple(float_up(_f1_loss(step)) for step in of.steps),
        kl=of.kl,
        lower=None if of.lower is None else float_down(_f1_loss(of.lower)),
    )
    return Argument.of(F1Proof(jaccard=jaccard.proof), jaccard.shares, [figures])


def _f1_loss(jaccard_loss: float) -> Fraction:
    """F1 = 2J/(1 + J), where J = TP/(TP + FP + FN)."""
    return Fraction(jaccard_loss) / (2 - Fraction(jaccard_loss))
