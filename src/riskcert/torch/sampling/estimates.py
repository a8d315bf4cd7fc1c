"""Monte Carlo estimates of a posterior's empirical risk."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from riskcert.bounds.rounding import float_up
from riskcert.certificate.proofs.posterior import Sampling
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.rows.draws import fresh_seed, keyed_seed
from riskcert.torch.data.rows import Batch
from riskcert.torch.losses import Loss, on_grid
from riskcert.torch.model import independence
from riskcert.torch.model.gaussian import Noise, Stream, Weights, draw
from riskcert.torch.model.network import Network, one_for_each_row, weights_sha256
from riskcert.torch.model.per_example import watched_pass
from riskcert.torch.model.watcher import InexactUse
from riskcert.torch.sampling.bound_rows import BoundRows
from riskcert.torch.sampling.planning import PROBE_ROWS, SamplingPlan, plan_blocks, plan_fastest

Losses = NDArray[np.int64]
_OUTPUTS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Estimate:
    """Means over all rows and passes, on a scale of 0 to 1 and rounded up."""

    means: tuple[float, ...]
    sampling: Sampling
    seed: int


def estimate(
    network: Network,
    posteriors: Sequence[Weights],
    sample: BoundRows,
    loss: Loss,
    draws: int | None,
    statistics: Callable[..., Sequence[Losses]] = lambda losses: [losses],
) -> Estimate:
    """The mean of each of `statistics`, given the losses of independent draws from `posteriors`."""
    ranks, frozen = sample.ranks, weights_sha256(network.module, *posteriors)

    def prepared() -> SamplingPlan:
        probe = sample.opening(PROBE_ROWS).to(network.device)
        with torch.no_grad():
            independence.require_repeatable(network, draw(posteriors[0], Stream(0)), probe)
            return plan_fastest(network, posteriors[0], probe, sample.n, draws, sample.batch_size)

    def carried_out(plan: SamplingPlan) -> Estimate:
        seed = ranks.first(fresh_seed)
        key = keyed_seed(seed, "draws", sample.ids.sha256(), frozen)
        samplers = [Sampler(network, weights, plan, loss) for weights in posteriors]

        def work(index: int, batch: Batch) -> NDArray[Any]:
            # A stream for each batch: no two ranks share one, however many ranks there are.
            batch = batch.to(network.device)
            each = [s.losses(batch, Stream(key, index, k)) for k, s in enumerate(samplers)]
            return sum(  # type: ignore[return-value]
                np.array([int(values.sum()) for values in statistics(*losses)], dtype=object)
                for losses in zip(*each, strict=True)
            )

        totals = sample.total(work, plan.batch_size)
        whole = GRID_STEPS * plan.passes * sample.n
        means = tuple(float_up(Fraction(total, whole)) for total in totals)
        return Estimate(means, Sampling(plan.passes, plan.block), seed)

    try:
        return carried_out(ranks.first(prepared))
    except InexactUse:
        return carried_out(plan_blocks(posteriors[0], sample.n, draws, sample.batch_size))


class Sampler:
    """Runs every pass on one batch before the next, so that the data set is read only once."""

    def __init__(self, network: Network, weights: Weights, plan: SamplingPlan, loss: Loss) -> None:
        self._network, self._weights, self._plan, self._loss = network, weights, plan, loss
        # Drawn weights, since a layer whose mean is zero would hide what lies before it.
        self._probe = partial(network.run, weights={} if plan.watched else draw(weights, Stream(0)))

    def losses(self, batch: Batch, noise: Noise) -> Iterator[Losses]:
        """The rows' losses on the integer grid, a few passes at a time."""
        passes = self.outputs(batch, noise)
        for first in passes:
            some = [first, *islice(passes, _OUTPUTS_AT_ONCE // max(1, first.numel()))]
            targets = torch.cat([batch.targets] * len(some))
            block = on_grid(self._loss, torch.cat(some), targets)
            independence.require_rowwise_loss(self._loss, first, batch.targets)
            yield block.on_grid()[0]

    def outputs(self, batch: Batch, noise: Noise) -> Iterator[Tensor]:
        return self._watched(batch, noise) if self._plan.watched else self._in_blocks(batch, noise)

    def _watched(self, batch: Batch, noise: Noise) -> Iterator[Tensor]:
        network, weights = self._network, self._weights
        # A few rows, run apart with their own slices of the noise, must come out the same. If not,
        # rows or their noise are mixed, and the run in blocks will tell which.
        rows = independence.spot_rows(len(batch))
        tape = _Tape(noise, rows)
        outputs, watcher = watched_pass(network, weights, batch, tape.record)
        apart, _ = watched_pass(network, weights, batch.take(rows), tape.replay)
        if not independence.close(outputs[rows], apart, outputs):
            raise InexactUse
        yield outputs
        for _ in range(self._plan.passes - 1):
            if watcher.head is None:
                yield watched_pass(network, weights, batch, noise, watcher.first)[0]
            else:
                yield one_for_each_row(watcher.head.draw(noise), len(batch))

    def _in_blocks(self, batch: Batch, noise: Noise) -> Iterator[Tensor]:
        independence.require_rowwise(self._probe, batch, self._probe(batch))
        size = self._plan.block
        blocks = [batch.take(slice(start, start + size)) for start in range(0, len(batch), size)]
        for _ in range(self._plan.passes):
            yield torch.cat([self._network.run(b, draw(self._weights, noise)) for b in blocks])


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
