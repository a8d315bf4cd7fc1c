"""Checks that a row's loss depends on that row alone, as every bound assumes."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from riskcert.errors import InputError
from riskcert.torch.data.rows import Batch
from riskcert.torch.losses import Loss
from riskcert.torch.model.network import Network, call, predictions


def require_repeatable(network: Network, weights: Mapping[str, Tensor], batch: Batch) -> None:
    """Three calls in a row, with nothing forgotten in between, must agree."""
    with network.holding(weights) as module:
        first, *later = (predictions(call(module, batch)).clone() for _ in range(3))
    if not all(close(first, again, first) for again in later):
        raise InputError(
            "In eval mode the model gives different outputs for the same rows and weights. It "
            "draws its own noise or remembers earlier batches: make it depend on its input alone."
        )


def require_rowwise(forward: Callable[[Batch], Tensor], batch: Batch, outputs: Tensor) -> None:
    """`outputs` must be what a few of the rows get in another order and other company."""
    rows = spot_rows(len(batch))
    if not close(outputs[rows], forward(batch.take(rows)), outputs):
        raise InputError(
            "The model's output for a row depends on the other rows of its batch, so its errors "
            "are not independent. Look for statistics over the batch, such as BatchNorm with "
            "track_running_stats=False, or attention that needs batch_first=True."
        )


def require_rowwise_loss(loss: Loss, outputs: Tensor, targets: Tensor) -> None:
    rows = spot_rows(len(targets))
    outputs = outputs.cpu().double() if outputs.is_floating_point() else outputs.cpu()
    targets = targets.cpu()
    losses = loss(outputs, targets).double()
    if not close(losses[rows], loss(outputs[rows], targets[rows]).double(), losses):
        raise InputError(
            "The loss of a row depends on the other rows of its batch. "
            "Compute each loss from that row's output and target alone."
        )


def spot_rows(count: int) -> list[int]:
    return [count - 1, 0, count // 3] if count > 3 else [count - 1]


def close(left: Tensor, right: Tensor, context: Tensor) -> bool:
    """Equal but for rounding, which differs between the kernels used for different batch sizes."""
    if left.shape != right.shape:
        return False
    if not left.is_floating_point():
        return torch.equal(left, right)
    # Accelerators multiply float32 with 10-bit mantissas.
    exact = left.device.type == "cpu" and torch.finfo(left.dtype).bits >= 32
    tolerance = 3e-4 if exact else 5e-2
    # A median, since a few masked logits of -1e9 must not excuse everything else.
    sizes = context[context.isfinite() & (context != 0)].abs()
    typical = sizes.median().item() if len(sizes) else 0.0
    return torch.allclose(left, right, rtol=tolerance, atol=tolerance * typical, equal_nan=True)
