"""How weights will be drawn, which is fixed before any draw that counts, and the drawing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from riskcert.torch.data.batch import Batch
from riskcert.torch.losses import Loss, Losses, on_grid, row_losses
from riskcert.torch.model import independence
from riskcert.torch.model.gaussian import Noise, Stream, Weights, draw
from riskcert.torch.model.network import Network
from riskcert.torch.model.outputs import one_for_each_row
from riskcert.torch.model.per_example import watched_pass
from riskcert.torch.model.watcher import InexactUse

PROBE_ROWS = 7

# The sampling term to aim for on each path, as a number of draws that are not paired.
_HEAD_DRAWS = 5_000_000
_HEAD_PASSES = 500
_EXAMPLE_DRAWS = 150_000
_BLOCK_DRAWS = 10_000
_FEWEST_DRAWS = 200
_MOST_PASSES = 50
_NORMALS_IN_ALL = 5 * 10**9
_NORMALS_IN_A_BATCH = 2**22
# Drawing all the weights costs about as much as running this many rows under them.
_BLOCK = 8
_OUTPUTS_AT_ONCE = 2**18


@dataclass(frozen=True)
class SamplingPlan:
    """Each draw scores `block` rows. If `watched`, a pass makes `at_once` draws of one row each.

    With `head`, only the model's last step is random. `aim` is the number of unpaired draws whose
    sampling term is to be reached, and `affordable` the number that is worth its random numbers.
    """

    watched: bool
    head: bool
    block: int
    at_once: int
    aim: int
    affordable: int


def probe_rows(network: Network, batch_size: int) -> int:
    """Even where rows are run one at a time, the first few are also looked at together."""
    return 1 if network.quantises_batches else min(max(batch_size, 2), PROBE_ROWS)


def plan_fastest(
    network: Network, weights: Weights, probe: Batch, n: int, draws: int | None, batch_size: int
) -> SamplingPlan:
    usage = _usage(network, weights, probe)
    if usage is None:
        return plan_blocks(weights, n, batch_size)
    normals, head = usage
    affordable = _affordable(normals)
    if (draws or affordable) < n and normals > _NORMALS_IN_A_BATCH // 16:
        return plan_blocks(weights, n, batch_size)
    wanted, passes = (_HEAD_DRAWS, _HEAD_PASSES) if head else (_EXAMPLE_DRAWS, _MOST_PASSES)
    aim = n * math.ceil(min(wanted, passes * n, affordable) / n)
    at_once = max(1, min(batch_size, _NORMALS_IN_A_BATCH // normals))
    return SamplingPlan(True, head, 1, at_once, aim, affordable)


def plan_blocks(weights: Weights, n: int, batch_size: int) -> SamplingPlan:
    affordable = _affordable(sum(gaussian.shift.numel() for gaussian in weights.values()))
    aim = min(_BLOCK_DRAWS, _MOST_PASSES * n, affordable)
    return SamplingPlan(False, False, min(_BLOCK, batch_size), 1, aim, affordable)


def _affordable(normals: int) -> int:
    return max(_FEWEST_DRAWS, _NORMALS_IN_ALL // max(normals, 1))


class _ProbeNoise:
    """The same noise each time, but for the slice of one example, which is turned round."""

    def __init__(self, turned: int | None) -> None:
        self._stream = Stream(0)
        self._turned = turned
        self.count = 0

    def __call__(self, shape: Sequence[int], like: Tensor) -> Tensor:
        noise = self._stream(shape, like)
        self.count += noise.numel()
        if self._turned is not None:
            noise[self._turned].neg_()
        return noise


def _usage(network: Network, weights: Weights, probe: Batch) -> tuple[int, bool] | None:
    """The normals that a watched pass needs for a row, and whether only its last step is random.

    None if such a pass would not be exact. A first dimension can match the batch by chance, so
    several sizes are tried, and each slice of noise must reach its own example and no other.
    """
    try:
        for rows in sorted({min(len(probe), size) for size in (2, 3, PROBE_ROWS)}):
            batch, noise = probe.take(slice(rows)), _ProbeNoise(None)
            outputs, head = watched_pass(network, weights, batch, noise)
            for turned in {0, rows - 1}:
                moved, _ = watched_pass(network, weights, batch, _ProbeNoise(turned))
                others = [row for row in range(rows) if row != turned]
                if not torch.equal(outputs[others], moved[others]):
                    return None
    except Exception:
        # Whatever stand-ins upset, real draws do not. The model's own faults will surface there.
        return None
    return max(1, noise.count // rows), head is not None


class Sampler:
    """`reference` holds each row's loss under the mean weights. It owes nothing to the noise."""

    def __init__(
        self,
        network: Network,
        weights: Weights,
        plan: SamplingPlan,
        loss: Loss,
        batch: Batch,
        noise: Noise,
    ) -> None:
        self._network, self._weights, self._plan, self._loss = network, weights, plan, loss
        self._batch, self._noise = batch.to(network.device), noise
        self._checked = False
        # Where the last step alone is random, the rest of the model need run only once.
        self._head = self._watched(self._batch)[1] if plan.head else None
        means = {name: gaussian.mean for name, gaussian in weights.items()}
        outputs = self._head[0] if self._head else network.run(batch, means)
        losses = independence.checked_losses(network, means, loss, batch, outputs)
        self.reference = on_grid(loss, losses)

    def losses(self, rows: Tensor) -> Losses:
        """`rows` is draws × block, and so is the result: the rows of a line share one draw."""
        found, targets = [np.empty(0, np.int64)], self._batch.targets[rows.flatten()]
        for outputs in _joined(self.outputs(rows)):
            losses = row_losses(self._loss, outputs, targets[: len(outputs)])
            found.append(on_grid(self._loss, losses))
            targets = targets[len(outputs) :]
        return np.concatenate(found).reshape(rows.shape)

    def outputs(self, rows: Tensor) -> Iterator[Tensor]:
        if not len(rows):
            return
        if self._head is not None:
            mean, deviation = self._head
            for some in torch.split(rows.flatten(), max(1, _OUTPUTS_AT_ONCE // mean[0].numel())):
                centre = mean[some]
                yield centre.addcmul_(deviation[some], self._noise(centre.shape, centre))
        elif self._plan.watched:
            for some in rows.flatten().tensor_split(math.ceil(len(rows) / self._plan.at_once)):
                yield self._watched(self._batch.take(some))[0]
        else:
            yield from (self._one_draw(self._batch.take(block)) for block in rows)

    def _watched(self, batch: Batch) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
        network, weights = self._network, self._weights
        # A few rows, run apart with their own slices of the noise, must come out the same. If not,
        # rows or their noise are mixed, and the run in blocks will tell which.
        rows = independence.spot_rows(len(batch))
        tape = _Tape(self._noise, rows)
        outputs, head = watched_pass(network, weights, batch, tape.record)
        if not self._checked and len(batch) > 1:
            apart, _ = watched_pass(network, weights, batch.take(rows), tape.replay)
            if not independence.close(outputs[rows], apart, outputs):
                raise InexactUse
            self._checked = True
        if head is None:
            return outputs, None
        mean, deviation = (one_for_each_row(t, len(batch)) for t in (head.mean, head.deviation))
        return outputs, (mean, deviation)

    def _one_draw(self, block: Batch) -> Tensor:
        drawn = draw(self._weights, self._noise)
        outputs = self._network.run(block, drawn)
        if not self._checked:
            # A layer whose mean is zero hides what lies before it from the reference's check.
            independence.checked_losses(self._network, drawn, self._loss, block, outputs)
            self._checked = True
        return outputs


def _joined(outputs: Iterator[Tensor]) -> Iterator[Tensor]:
    """Small outputs together, since scoring has a cost for each call."""
    waiting, size = [], 0
    for each in outputs:
        waiting.append(each)
        size += each.numel()
        if size >= _OUTPUTS_AT_ONCE:
            yield each if len(waiting) == 1 else torch.cat(waiting)
            waiting, size = [], 0
    if waiting:
        yield torch.cat(waiting)


class _Tape:
    """Keeps some rows' slices of the noise of one pass, to give them out again in order."""

    def __init__(self, noise: Noise, rows: list[int]) -> None:
        self._noise, self._rows = noise, rows
        self._slices: list[Tensor] = []

    def record(self, shape: Sequence[int], like: Tensor) -> Tensor:
        noise = self._noise(shape, like)
        self._slices.append(noise[self._rows])
        return noise

    def replay(self, shape: Sequence[int], like: Tensor) -> Tensor:
        if not self._slices or self._slices[0].numel() != math.prod(shape):
            raise InexactUse
        return self._slices.pop(0).reshape(tuple(shape))
