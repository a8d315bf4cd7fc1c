"""How a posterior's weights will be drawn. The plan is fixed before any draw that counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from riskcert.torch.data.batch import Batch
from riskcert.torch.model.gaussian import Stream, Weights
from riskcert.torch.model.network import Network
from riskcert.torch.model.per_example import watched_pass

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
