"""Checks that a row's loss depends on that row alone, as every bound assumes."""

from collections.abc import Mapping

import torch
from torch import Tensor

from riskcert.errors import InputError
from riskcert.torch.data.batch import Batch, map_tensors, tensors_in
from riskcert.torch.losses import IGNORED, Loss, row_losses
from riskcert.torch.model.network import Network, call
from riskcert.torch.model.outputs import predictions

# Below this, more than one row of each batch would add much to the time of a pass.
_LARGE_BATCH = 100
_MOST_FOR_A_MEDIAN = 2**14
_PADDING = " With a collator, pad on the right and give the model an attention mask."


def require_independent(
    network: Network, weights: Mapping[str, Tensor], loss: Loss, probe: Batch
) -> None:
    """The closer look that the first few rows get, before every batch gets its spot check."""
    few = probe.take(slice(2)).to(network.device)
    with network.holding(weights) as module:
        first, *later = (predictions(call(module, few)).clone() for _ in range(3))
    if not all(close(first, again, first) for again in later):
        raise InputError(
            "In eval mode the model gives different outputs for the same rows and weights. It "
            "draws its own noise or remembers earlier batches: make it depend on its input alone."
        )
    outputs = network.run(probe, weights)
    losses = checked_losses(network, weights, loss, probe, outputs, _three_rows(len(probe)))
    if probe.unpadded is not None:
        _require_rowwise(network, weights, loss, probe, outputs, losses, None)
    if loss._kind == "tokens":
        _require_causal(network, weights, probe)


def checked_losses(
    network: Network,
    weights: Mapping[str, Tensor],
    loss: Loss,
    batch: Batch,
    outputs: Tensor,
    rows: list[int] | None = None,
) -> Tensor:
    """The losses of `outputs`, once a few rows have given the same in other company."""
    losses = row_losses(loss, outputs, batch.targets)
    _require_rowwise(network, weights, loss, batch, outputs, losses, rows)
    return losses


def spot_rows(count: int) -> list[int]:
    return _three_rows(count) if count >= _LARGE_BATCH else [count - 1]


def close(left: Tensor, right: Tensor, context: Tensor) -> bool:
    """Equal but for rounding, which differs between the kernels used for different batch sizes."""
    if left.shape != right.shape:
        return False
    if not left.is_floating_point():
        return torch.equal(left, right)
    # On an accelerator, models often work in 16 bits and return 32.
    exact = left.device.type == "cpu" and torch.finfo(left.dtype).bits >= 32
    tolerance = 3e-4 if exact else 5e-2
    # A median, since a few masked logits of -1e9 must not excuse everything else.
    context = context.flatten()[:_MOST_FOR_A_MEDIAN]
    sizes = context[context.isfinite() & (context != 0)].abs()
    typical = sizes.median().item() if len(sizes) else 0.0
    return torch.allclose(left, right, rtol=tolerance, atol=tolerance * typical, equal_nan=True)


def _three_rows(count: int) -> list[int]:
    return [count - 1, 0, count // 3] if count > 3 else [count - 1]


def _require_rowwise(
    network: Network,
    weights: Mapping[str, Tensor],
    loss: Loss,
    batch: Batch,
    outputs: Tensor,
    losses: Tensor,
    rows: list[int] | None,
) -> None:
    if len(batch) == 1:
        return
    advice = "" if batch.unpadded is None else _PADDING
    if rows is None and batch.unpadded is not None:
        # The row with most padding is the one that its company changes most.
        alone = batch.unpadded()
        sizes = [sum(map(torch.numel, tensors_in(each.inputs))) for each in alone]
        rows = [min(reversed(range(len(batch))), key=sizes.__getitem__)]
        apart = alone[rows[0]]
    else:
        rows = rows or spot_rows(len(batch))
        apart = batch.take(rows)
    again = network.run(apart, weights)
    matching = (part for part in _ends(outputs[rows], again) if close(part, again, outputs))
    if (same := next(matching, None)) is None:
        raise InputError(
            "The model's output for a row depends on the other rows of its batch, so its errors "
            "are not independent. Look for statistics over the batch, such as BatchNorm with "
            f"track_running_stats=False, or attention that needs batch_first=True.{advice}"
        )
    # From the very same numbers, so that rounding cannot turn a near tie.
    if not close(losses[rows], row_losses(loss, same, apart.targets), losses):
        raise InputError(
            "The loss of a row depends on the other rows of its batch. "
            f"Compute each loss from that row's output and target alone.{advice}"
        )


def _require_causal(network: Network, weights: Mapping[str, Tensor], probe: Batch) -> None:
    """A model that sees the token that it is scored on would be certified far too low."""
    probe, labels = probe.to(network.device), probe.targets.to(network.device)
    scored = labels != IGNORED
    alike = [each for each in tensors_in(probe.inputs) if each.shape == labels.shape]
    tokens = next((each for each in alike if (each == labels)[scored].all()), None)
    if tokens is None:
        early = scored[:, :-1]
        if early.any() and any((each[:, 1:] == labels[:, :-1])[early].all() for each in alike):
            raise InputError(
                "The labels are the inputs moved on by one token, but Loss.next_token moves them "
                "itself. Give each position's own token as its label."
            )
    # Quantising over a whole document lets later tokens change the rounding of earlier ones.
    elif not network.quantises_batches:
        last = int(scored[0].nonzero()[-1])
        other = tokens.clone()
        other[0, last] = abs(tokens[0, last] - 1)
        changed = Batch(map_tensors(lambda t: other if t is tokens else t, probe.inputs), labels)
        before, after = (network.run(b.take(slice(1)), weights)[0, :last] for b in (probe, changed))
        if not close(before, after, before):
            raise InputError(
                "The model's output at one position depends on later tokens, so it sees what it is "
                "to predict. Loss.next_token needs a causal model: mask the tokens to come."
            )


def _ends(padded: Tensor, like: Tensor) -> list[Tensor]:
    """What is left of outputs for each token if the padding was on the right, or on the left."""
    if padded.shape == like.shape or padded.dim() != like.dim():
        return [padded]
    return [
        padded[tuple(slice(size) for size in like.shape)],
        padded[tuple(slice(-size, None) for size in like.shape)],
    ]
