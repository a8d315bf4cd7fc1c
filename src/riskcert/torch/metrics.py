"""Metrics and groups for a fixed network, through the code that the estimators use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray

from riskcert.bounds.rounding import share_of
from riskcert.certificate.families import Family
from riskcert.certificate.quantities import AnyQuantity, Auc
from riskcert.errors import InputError
from riskcert.evidence.predictions import Cases, Outputs, RowLosses
from riskcert.rules.metrics import MetricEvent, error_rate, metric_quantities
from riskcert.torch.arguments import require_independent
from riskcert.torch.data.batch import Batch
from riskcert.torch.losses import Loss, chosen, is_zero_one, logits_and_labels, quantity_of
from riskcert.torch.model import independence
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.network import Network
from riskcert.torch.sampling.bound_rows import BoundRows
from riskcert.torch.statements import Argued

_OF_CLASSES = (error_rate().loss, error_rate("group").loss)


@dataclass(frozen=True)
class Asked:
    """What to certify. A `loss` that was given comes first, and without `metrics` it is all."""

    loss: Loss | None
    metrics: str | Sequence[str] | None
    pos_label: int | None
    unit: str | None
    two_sided: bool

    def __post_init__(self) -> None:
        chosen(self.loss)
        if not isinstance(self.two_sided, bool):
            raise InputError(f"two_sided is {self.two_sided!r}. Give True or False.")
        if self.metrics is None and self.pos_label is not None:
            raise InputError("pos_label belongs to metrics such as sensitivity. Give metrics too.")

    @property
    def plain(self) -> bool:
        """Whether it is just an upper bound on the mean loss, which needs no row to be kept."""
        return self.metrics is None and self.unit is None and not self.two_sided

    def quantities(self, network: Network, probe: Batch) -> list[AnyQuantity]:
        """The classes are the model's logits, so they owe nothing to the rows' labels."""
        loss, quantities = chosen(self.loss), []
        if self.metrics is not None:
            with torch.no_grad():
                outputs = network.run(probe.to(network.device), {}).cpu()
            classes = list(range(logits_and_labels(outputs, probe.targets)[0].shape[1]))
            quantities = metric_quantities(self.metrics, classes, self.pos_label, self.unit)
        if self.loss is None and quantities:
            return quantities
        own = quantity_of(loss)
        if is_of_classes(own) and not is_zero_one(loss):
            raise InputError(f"With metrics or groups, {own.loss!r} is taken. Rename your Loss.")
        own = replace(own, unit=self.unit or own.unit)
        return list(
            dict.fromkeys([error_rate(self.unit) if is_zero_one(loss) else own, *quantities])
        )


@dataclass(frozen=True)
class Scored:
    """A network's results on each row."""

    cases: Cases
    outputs: Outputs
    losses: NDArray[np.float64]

    def losses_for(self, quantity: AnyQuantity) -> RowLosses:
        return np.not_equal if is_of_classes(quantity) else lambda *_: self.losses


def is_of_classes(quantity: AnyQuantity) -> bool:
    """Whether it follows from labels and logits, and not from a `Loss`."""
    return quantity.mean.loss in _OF_CLASSES


def argue_metrics(
    network: Network, sample: BoundRows, delta: float, asked: Asked, family: Family, seed: int
) -> list[Argued]:
    """An argument for each quantity, with an equal share of `delta`. `seed` drives any deal."""
    quantities = asked.quantities(network, sample.probe(network))
    found = scored(network, sample, chosen(asked.loss), quantities, seed)
    network.require_unchanged()
    share, frozen = share_of(delta, 1, len(quantities)), model_hash(network)
    given = [type(network.module).__name__], found.cases, [found.outputs], share
    events = (
        MetricEvent(each, *given, two_sided=asked.two_sided, losses=found.losses_for(each))
        for each in quantities
    )
    return [Argued(event.argue(0, family), frozen, {"deal": seed}) for event in events]


def scored(
    network: Network, sample: BoundRows, loss: Loss, quantities: Sequence[AnyQuantity], seed: int
) -> Scored:
    """One pass. The outputs are read as logits only if one of the `quantities` needs that."""
    of_classes = any(map(is_of_classes, quantities))
    ranked = [int(each.positive) for each in quantities if isinstance(each, Auc)]
    parts: list[tuple[NDArray[Any], ...]] = []

    def keep(_: int, batch: Batch) -> int:
        batch = batch.to(network.device)
        outputs = network.run(batch, {})
        losses = independence.checked_losses(network, {}, loss, batch, outputs)
        labels = predicted = scores = torch.zeros(len(batch))
        if of_classes:
            logits, labels = logits_and_labels(outputs.cpu(), batch.targets.cpu())
            predicted = logits.argmax(1)
        if ranked:
            # The log odds, which keep their order where probabilities round to 1.
            others = logits.double().index_fill(1, torch.tensor(ranked[:1]), -torch.inf)
            scores = logits[:, ranked[0]] - others.logsumexp(1)
        columns = labels, predicted, scores, losses
        parts.append((batch.content_keys(), *(column.numpy() for column in columns)))
        return 0

    require_independent(network, sample, loss)
    sample.total(keep)
    keys, labels, predicted, scores, losses = map(np.concatenate, zip(*parts, strict=True))
    grouped = sample.groups is not None
    keys = keys if sample.groups is None else sample.groups
    cases = Cases(labels, keys, grouped, seed, sample.ids.sha256())
    return Scored(cases, Outputs(predicted, scores), losses)
