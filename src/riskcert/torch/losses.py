"""Losses with a declared range."""

import copy
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from numbers import Real
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from riskcert.certificate.quantities import Mean
from riskcert.errors import InputError
from riskcert.evidence.blocks import checked_scale, to_block
from riskcert.torch.data.batch import map_tensors
from riskcert.torch.devices import in_64_bits, moved
from riskcert.torch.model.outputs import OutputKind, as_logits, logits_and_labels

LossFunction = Callable[[Tensor, Tensor], Tensor]
Losses = NDArray[np.int64]
"""In steps of the integer grid, rounded up."""

# How sharply the stand-in for the 0-1 loss turns, in standard deviations of the logits.
_SHARPNESS = 6.0
# Hugging Face's label for padding, and for a prompt that is not to be scored.
IGNORED = -100


@dataclass(frozen=True)
class Loss:
    """A loss whose range is declared in advance. Values outside it are refused, never clipped.

    Args:
        function: `function(outputs, targets)` returns one loss for each row.
        loss_range: The lowest and highest value that any row can have.
        name: What the certificate calls it.
        surrogate: Supplies gradients for training, on the same scale, if `function` has no useful
            ones. It never enters a certificate.

    Examples:
        >>> miss = Loss(lambda out, y: ((out[:, 0] - y).abs() > 1).float(), loss_range=(0, 1))
        >>> miss(torch.tensor([[0.0], [3.0]]), torch.zeros(2))
        tensor([0., 1.])
    """

    function: LossFunction
    _: KW_ONLY
    loss_range: tuple[float, float]
    name: str = "bounded"
    surrogate: LossFunction | None = None
    _kind: Literal["own", "error", "log", "tokens", "clipped"] = field(
        default="own", init=False, repr=False
    )
    # What a model is usually trained with, where the bound needs this loss.
    _unbounded: LossFunction | None = field(default=None, init=False, repr=False)
    _outputs: OutputKind | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.function) or self.loss_range is None or not isinstance(self.name, str):
            raise InputError(
                "A Loss needs a function, a loss_range of two numbers and a text name."
            )
        checked_scale(self.loss_range)

    @classmethod
    def zero_one(cls) -> "Loss":
        """The error rate of the likeliest class. A single output speaks for class 1.

        Returns:
            A loss of 0 or 1, for labels that are class numbers from 0.

        Examples:
            >>> Loss.zero_one()(torch.tensor([[2.0, 1.0], [2.0, 1.0]]), torch.tensor([0, 1]))
            tensor([0., 1.])
        """
        loss = cls(_errors, loss_range=(0, 1), name="0-1", surrogate=_soft_errors)
        return loss._with(_kind="error", _unbounded=_cross_entropy)

    @classmethod
    def smoothed_cross_entropy(cls, classes: int, *, alpha: float = 0.01) -> "Loss":
        """The log loss, in nats, of the model that predicts (1 − alpha)·softmax + alpha/classes.

        Args:
            classes: The number of logits.
            alpha: The share of the uniform distribution, fixed in advance.

        Returns:
            A loss from 0 to ln(classes/alpha).

        Examples:
            >>> Loss.smoothed_cross_entropy(2)(torch.zeros(1, 2), torch.tensor([1]))
            tensor([0.6931])
        """
        smoothing = _Smoothing(classes, alpha)

        def smoothed(outputs: Tensor, targets: Tensor) -> Tensor:
            logits, labels = logits_and_labels(outputs, targets)
            return smoothing(logits, labels)

        name = f"smoothed cross-entropy (alpha = {alpha:g})"
        loss = cls(smoothed, loss_range=(0, smoothing.top), name=name)
        return loss._with(_kind="log", _unbounded=_cross_entropy)

    @classmethod
    def next_token(cls, vocabulary: int, *, alpha: float = 0.01) -> "Loss":
        """A causal language model's smoothed log loss, in nats a token, for each document.

        The logits at each position are scored on the label at the next one, and labels of −100 are
        skipped. The model that is certified predicts (1 − alpha)·softmax + alpha/vocabulary. Each
        document weighs the same, however long it is, and documents must be independent.

        Args:
            vocabulary: The number of logits at each position.
            alpha: The share of the uniform distribution, fixed in advance.

        Returns:
            A loss from 0 to ln(vocabulary/alpha).

        Examples:
            >>> Loss.next_token(4)(torch.zeros(1, 3, 4), torch.tensor([[2, 1, -100]]))
            tensor([1.3863])

        References:
            Lotfi et al. (2024), "Non-vacuous generalization bounds for large language models".
        """
        smoothing = _Smoothing(vocabulary, alpha)
        name = f"smoothed log loss per token (alpha = {alpha:g})"
        loss = cls(partial(_by_document, smoothing), loss_range=(0, smoothing.top), name=name)
        return loss._with(_kind="tokens", _unbounded=partial(_by_document, _surprises))

    @classmethod
    def clipped_squared(cls, cap: float) -> "Loss":
        """min(squared error, cap), with a row's outputs averaged first.

        Args:
            cap: The most that a row can lose, fixed in advance. Rows that reach it are counted.

        Returns:
            A loss from 0 to `cap`.

        Examples:
            >>> Loss.clipped_squared(4)(torch.tensor([0.5, 3.0]), torch.zeros(2))
            tensor([0.2500, 4.0000])
        """
        return cls._clipped("squared", torch.square, cap)

    @classmethod
    def clipped_absolute(cls, cap: float) -> "Loss":
        """min(absolute error, cap), with a row's outputs averaged first.

        Args:
            cap: The most that a row can lose, fixed in advance. Rows that reach it are counted.

        Returns:
            A loss from 0 to `cap`.

        Examples:
            >>> Loss.clipped_absolute(2)(torch.tensor([0.5, 3.0]), torch.zeros(2))
            tensor([0.5000, 2.0000])
        """
        return cls._clipped("absolute", torch.abs, cap)

    @classmethod
    def _clipped(cls, kind: str, size: Callable[[Tensor], Tensor], cap: float) -> "Loss":
        if not (isinstance(cap, Real) and 0 < cap < math.inf):
            raise InputError(f"The cap is {cap!r}. Give a positive number, fixed in advance.")

        def error(outputs: Tensor, targets: Tensor) -> Tensor:
            return size(_residuals(outputs, targets)).mean(1)

        return cls(
            lambda outputs, targets: error(outputs, targets).clamp(max=cap),
            loss_range=(0, cap),
            name=f"{kind} error clipped at {cap:g}",
            # Clipping alone would leave the worst rows without a gradient.
            surrogate=lambda outputs, targets: cap * torch.log1p(error(outputs, targets) / cap),
        )._with(_kind="clipped", _unbounded=error)

    def _with(self, **private: object) -> "Loss":
        twin = copy.copy(self)
        vars(twin).update(private)
        return twin

    def _through(self, function: LossFunction, outputs: Tensor, targets: Tensor) -> Tensor:
        """The loss itself or a stand-in for it, on outputs as they were declared."""
        targets = map_tensors(partial(moved, device=outputs.device), targets)
        return function(as_logits(outputs, self._outputs), targets)

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        # A maximum is NaN if any entry is, and needs no second tensor as large as the outputs.
        if outputs.is_floating_point() and outputs.numel() and outputs.max().isnan():
            raise InputError(
                "The model's output holds NaN, which is never a correct prediction. "
                "Look for NaN in the inputs, or for weights or a sigma that are too large."
            )
        losses = self._through(self.function, outputs, targets)
        if not isinstance(losses, Tensor) or losses.shape not in (
            (len(targets),),
            (len(targets), 1),
        ):
            raise InputError(
                f"For {len(targets)} rows the loss returned {getattr(losses, 'shape', losses)}. "
                'It must return a tensor with one number for each row: use reduction="none".'
            )
        return losses.reshape(-1)


class _Smoothing:
    """The log loss of each row of logits, once a share of the uniform distribution is mixed in."""

    def __init__(self, classes: int, alpha: float) -> None:
        if not (hasattr(classes, "__index__") and classes >= 2 and 0 < alpha < 1):
            raise InputError(
                f"The number of classes is {classes!r} and alpha is {alpha!r}. "
                "Give at least 2 classes and an alpha between 0 and 1."
            )
        self._classes, self._alpha = classes, alpha
        # The true loss is below this, so the clamp takes off rounding alone.
        self.top = math.log(classes / alpha) * (1 + 1e-12)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        if logits.shape[1] != self._classes:
            raise InputError(
                f"The loss was declared for {self._classes} classes, but the model has "
                f"{logits.shape[1]}. Give that number."
            )
        chance = (-_surprises(logits, labels)).exp()
        smoothed = (1 - self._alpha) * chance + self._alpha / self._classes
        return -smoothed.log().clamp(-self.top, 0)


def chosen(loss: Loss | None, outputs: OutputKind | None) -> Loss:
    """The loss for a model with these `outputs`. A user's own gets them as they are."""
    loss = Loss.zero_one() if loss is None else loss
    if not isinstance(loss, Loss):
        raise InputError(
            f"The loss is {loss!r}, which has no declared range. "
            "Give Loss(function, loss_range=(low, high)), or one such as Loss.zero_one()."
        )
    return loss if loss._kind in ("own", "clipped") else loss._with(_outputs=outputs)


def quantity_of(loss: Loss) -> Mean:
    """Only the library's own error rate is shown as one."""
    name = "bounded" if loss.name == "0-1" and loss._kind != "error" else loss.name
    unit = "document" if loss._kind == "tokens" else "example"
    return Mean(name, checked_scale(loss.loss_range), unit)


def row_losses(loss: Loss, outputs: Tensor, targets: Tensor) -> Tensor:
    """The losses that certify: in 64 bits, on the CPU, and checked against their range."""
    if loss._kind == "tokens":
        # Tokens are scored in 32 bits, whose rounding can pass the top.
        losses = loss(outputs, targets).cpu().double().clamp(max=loss.loss_range[1])
    else:
        losses = loss(in_64_bits(outputs) if outputs.is_floating_point() else outputs, targets)
    losses = losses.detach().cpu().double()
    require_in_range(loss, losses)
    return losses


def on_grid(loss: Loss, losses: Tensor | NDArray[np.float64]) -> Losses:
    return to_block(np.asarray(losses)[:, None], checked_scale(loss.loss_range)).on_grid()[0][:, 0]


def require_in_range(loss: Loss, losses: Tensor, *, slack: float = 0.0) -> None:
    low, high = loss.loss_range
    margin = slack * (high - low)
    outside = ~((losses >= low - margin) & (losses <= high + margin))
    if outside.any():
        raise InputError(
            f"The loss took the value {losses[outside][0].item()!r}, outside its declared range "
            f"[{low:g}, {high:g}]. Declare a loss_range that covers every possible value, or clip "
            "the loss inside its function."
        )


def _errors(outputs: Tensor, targets: Tensor) -> Tensor:
    logits, labels = logits_and_labels(outputs, targets)
    return (logits.argmax(1) != labels).float()


def _cross_entropy(outputs: Tensor, targets: Tensor) -> Tensor:
    return _surprises(*logits_and_labels(outputs, targets))


def _surprises(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, reduction="none")


def _by_document(of_tokens: LossFunction, outputs: Tensor, targets: Tensor) -> Tensor:
    """One document at a time, since a batch's logits can fill gigabytes."""
    if outputs.dim() != 3 or outputs.shape[:2] != targets.shape:
        raise InputError(
            f"The outputs have shape {tuple(outputs.shape)} and the labels {tuple(targets.shape)}. "
            "This loss needs logits and a label at each position: give the input_ids as labels."
        )
    precision, means = torch.promote_types(outputs.dtype, torch.float32), []
    for logits, labels in zip(outputs, targets, strict=True):
        scored = (labels[1:] != IGNORED).nonzero()[:, 0]
        if not len(scored):
            raise InputError(
                "A document has no token to predict after its first. Start each with a token "
                "that marks the beginning, or leave such documents out of what you certify."
            )
        tokens = logits_and_labels(logits.index_select(0, scored).to(precision), labels[scored + 1])
        means.append(of_tokens(*tokens).mean())
    return torch.stack(means)


def _soft_errors(outputs: Tensor, targets: Tensor) -> Tensor:
    """Like the 0-1 loss, this ignores the scale of the logits, so no KL is spent on confidence."""
    logits, labels = logits_and_labels(outputs, targets)
    possible = logits.isfinite()
    finite = logits.float().masked_fill(~possible, 0)
    centred = (finite - finite.sum(1, keepdim=True) / possible.sum(1, keepdim=True)) * possible
    sharp = _SHARPNESS * centred * (centred.square().mean() + 1e-30).rsqrt()
    chances = sharp.masked_fill(~possible, -math.inf).softmax(1)
    return 1 - chances.gather(1, labels[:, None])[:, 0]


def _residuals(outputs: Tensor, targets: Tensor) -> Tensor:
    if outputs.squeeze().shape != targets.squeeze().shape:
        raise InputError(
            f"The outputs have shape {tuple(outputs.shape)} and the targets "
            f"{tuple(targets.shape)}. Give one target for each output."
        )
    if not targets.isfinite().all():
        raise InputError("A target is NaN or infinite. Give a finite target in every row.")
    return outputs.reshape(len(targets), -1) - targets.reshape(len(targets), -1)
