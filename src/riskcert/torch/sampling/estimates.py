"""Paired Monte Carlo estimates of a posterior's empirical risk.

Every row is scored under the mean weights, and only the difference that drawn weights make is
sampled. A draw picks a batch with a chance in proportion to its size, then its rows within that
batch, with replacement. So the draws are independent and alike, and each row is equally likely.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch

from riskcert.bounds.sampling import paired_draws_needed
from riskcert.chance import fresh_seed, keyed_seed
from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.evidence.differences import PairedLosses
from riskcert.evidence.rows.duplicates import Mask
from riskcert.evidence.summary import Summary, summarise
from riskcert.torch.data.batch import Batch
from riskcert.torch.data.rows import DatasetRows
from riskcert.torch.devices import certifying_pass
from riskcert.torch.losses import Loss, Losses
from riskcert.torch.model import independence
from riskcert.torch.model.gaussian import Stream, Weights, draw
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.inputs import batch_size_for
from riskcert.torch.model.network import Network
from riskcert.torch.model.watcher import InexactUse
from riskcert.torch.sampling.bound_rows import BoundRows
from riskcert.torch.sampling.sampler import (
    Sampler,
    SamplingPlan,
    plan_blocks,
    plan_fastest,
    probe_rows,
)

RowStatistics = Callable[..., Sequence[Losses]]

_DRAWS_AT_ONCE = 2**16
# The pilot has a sixteenth of the rows, within these limits, and this share of the plan's aim.
_PILOT_ROWS = 128, 2048
_PILOT_SHARE = 64
_FEWEST_PILOT_DRAWS = 16
_FEWEST_HOLDOUT_ROWS = 1000


@certifying_pass()
def estimate(
    network: Network,
    posteriors: Sequence[Weights],
    sample: BoundRows,
    loss: Loss,
    draws: int | None,
    delta: float,
    statistics: RowStatistics = lambda losses: [losses],
) -> tuple[PairedLosses, int]:
    """Evidence on the mean of each of `statistics`, and the seed of its draws.

    They take a loss from each of `posteriors`. `delta` is the share that each one's sampling error
    gets. It only guides the number of draws.
    """
    ranks, seed = sample.ranks, sample.ranks.first(fresh_seed)
    hashes = sample.keys.sha256(), model_hash(network, *posteriors)

    def pairing(plan: SamplingPlan, purpose: str) -> _Pairing:
        key = keyed_seed(seed, f"{purpose}{'' if plan.watched else ' in blocks'}", *hashes)
        return _Pairing(network, posteriors, plan, loss, statistics, key)

    def how_many(plan: SamplingPlan) -> int:
        if draws is None:
            return _piloted(pairing(plan, "pilot"), sample, delta)
        if plan.watched and draws < sample.n:
            # A draw for each row is cheap here, and the sampling term is never worse than theirs.
            one_pass = pairing(replace(plan, aim=sample.n), "pilot")
            return max(draws, _piloted(one_pass, sample, delta))
        return draws

    def carried_out(plan: SamplingPlan) -> tuple[PairedLosses, int]:
        count = ranks.first(lambda: how_many(plan))
        return pairing(plan, "draws").over(sample, count), seed

    def prepared() -> SamplingPlan:
        return planned(network, posteriors[0], sample.probe(network), sample, loss, draws)

    try:
        return carried_out(ranks.first(prepared))
    except InexactUse:
        return carried_out(plan_blocks(posteriors[0], sample.n, sample.batch_size))


@certifying_pass()
def planned(
    network: Network,
    weights: Weights,
    probe: Batch,
    sample: BoundRows,
    loss: Loss,
    draws: int | None,
) -> SamplingPlan:
    # Drawn weights, since a layer whose mean is zero would hide what lies before it.
    independence.require_independent(network, draw(weights, Stream(0)), loss, probe)
    return plan_fastest(network, weights, probe, sample.n, draws, sample.batch_size)


def one_draw_each(
    network: Network,
    weights: Weights,
    others: DatasetRows,
    sample: BoundRows,
    loss: Loss,
    seed: int,
) -> Summary:
    """The losses of shuffled rows, each under a draw of its own.

    If the weights owe nothing to these rows, the losses are independent and their
    mean is the randomised network's true risk, so no allowance for sampling is needed. Where draws
    are dear, only the first rows are used.
    """
    # The plan decides how many rows count, so it is made from `others` that are not among them.
    probe = others.first(probe_rows(network, batch_size_for(network, others, None)))
    plan = planned(network, weights, probe, sample, loss, None)
    key = keyed_seed(seed, "hold-out draws", sample.keys.sha256(), model_hash(network, weights))
    names = (type(network.module).__name__,)
    first = sample.part(np.arange(min(sample.n, max(plan.affordable, _FEWEST_HOLDOUT_ROWS))))

    def work(index: int, batch: Batch) -> Summary:
        sampler = Sampler(network, weights, plan, loss, batch, Stream(key, index))
        losses = sampler.losses(torch.arange(len(batch), device="cpu")[:, None])
        losses[first.against_in(index, batch)] = GRID_STEPS
        return summarise(names, LossBlock.from_grid(losses, losses), whole_counts=True)

    return first.total(work)


@dataclass(frozen=True)
class _Pairing:
    network: Network
    posteriors: Sequence[Weights]
    plan: SamplingPlan
    loss: Loss
    statistics: RowStatistics
    key: int

    def over(self, sample: BoundRows, draws: int) -> PairedLosses:
        sizes = np.diff([*range(0, sample.n, sample.batch_size), sample.n])
        counts = dict(enumerate(Stream(self.key).numbers.multinomial(draws, sizes / sample.n)))

        def work(index: int, batch: Batch) -> PairedLosses:
            against = sample.against_in(index, batch)
            found = self.on(index, batch, counts.get(index, 0), against)
            return PairedLosses.of(*found, self.plan.block)

        return sample.total(work)

    def on(
        self, index: int, batch: Batch, draws: int, against: Mask
    ) -> tuple[Losses, Iterator[Losses]]:
        """Rows × statistics for the mean weights, and draws × statistics for what a block adds."""
        # Streams of its own for each batch: no two ranks share one, however many ranks there are.
        picker, *noises = (Stream(self.key, index, k) for k in range(len(self.posteriors) + 1))
        samplers = [
            Sampler(self.network, weights, self.plan, self.loss, batch, noise)
            for weights, noise in zip(self.posteriors, noises, strict=True)
        ]
        reference = np.stack(self.statistics(*(each.reference for each in samplers)), axis=-1)
        reference[against] = GRID_STEPS

        def differences() -> Iterator[Losses]:
            for done in range(0, draws, _DRAWS_AT_ONCE):
                shape = min(draws - done, _DRAWS_AT_ONCE), self.plan.block
                rows = picker.numbers.integers(len(batch), size=shape)
                losses = (each.losses(torch.from_numpy(rows)) for each in samplers)
                changes = np.stack(self.statistics(*losses), axis=-1) - reference[rows]
                changes[against[rows]] = 0
                yield changes.sum(axis=1)

        return reference, differences()


def _piloted(pilot: _Pairing, sample: BoundRows, delta: float) -> int:
    """The number of draws that should reach the plan's aim, from draws that are thrown away."""
    plan, size, (fewest, most) = pilot.plan, sample.batch_size, _PILOT_ROWS
    count = min(sample.n, max(fewest, min(sample.n // 16, most)))
    rows = sample.rows
    if rows.indexed:
        rows = rows.select(Stream(pilot.key).numbers.choice(sample.n, count, replace=False))
    share = max(_FEWEST_PILOT_DRAWS, plan.aim / _PILOT_SHARE) / count
    references: list[Losses] = []
    drawn: list[Losses] = []
    for index, batch in enumerate(islice(rows.batches(size), math.ceil(count / size))):
        none = np.zeros(len(batch), dtype=bool)
        reference, differences = pilot.on(index, batch, math.ceil(share * len(batch)), none)
        references.append(reference)
        drawn += differences
    changes = np.concatenate(drawn) / (GRID_STEPS * plan.block)
    means = np.concatenate(references).mean(axis=0) / GRID_STEPS + changes.mean(axis=0)
    # A standard error and one more changed loss, so that a lucky pilot seldom misses the aim.
    squares, evidence = (changes - changes.mean(axis=0)) ** 2, min(count, len(changes))
    doubt = squares.std(axis=0) / math.sqrt(evidence) + 1 / (evidence * plan.block**2)
    return paired_draws_needed(means.clip(0, 1), squares.mean(axis=0) + doubt, plan.aim, delta)
