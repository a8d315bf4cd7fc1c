"""Training a posterior by minimising its bound."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from riskcert.chance import checked_seed
from riskcert.errors import InputError
from riskcert.progress import progress_bar
from riskcert.rules.budget import checked_count
from riskcert.torch import storage
from riskcert.torch.data.batch import Batch
from riskcert.torch.data.identity import require_same_length
from riskcert.torch.data.rows import DatasetRows, rows_of
from riskcert.torch.losses import Loss
from riskcert.torch.model.gaussian import Noise, Stream
from riskcert.torch.model.inputs import batch_size_for, rows_for
from riskcert.torch.model.network import call, weights_sha256
from riskcert.torch.model.per_example import watched_pass
from riskcert.torch.model.watcher import InexactUse, StandIn, Watcher, linear_moments
from riskcert.torch.posterior import Posterior, network_of
from riskcert.torch.training.objective import Objective, checked_parameter

LEARNING_RATE = 0.1

_MOST_KEPT_FEATURES = 2**28
# The share of training after which a grid's sigma stays put, so that the rest can settle to it.
_SIGMA_SETTLES = 0.6

Forward = Callable[[Batch, Noise], Any]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int | None = None
    learning_rate: float = LEARNING_RATE
    seed: int = 0

    def __post_init__(self) -> None:
        checked_count(self.epochs, "epochs")
        checked_count(1 if self.batch_size is None else self.batch_size, "batch_size")
        checked_parameter(self.learning_rate or 0, "learning_rate")
        checked_seed(self.seed)

    def size(self, n: int) -> int:
        # Small data sets get small batches, so that an epoch still has steps enough to move.
        return self.batch_size or min(256, max(16, n // 50))


class _Checkpoint(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="checkpoint 1"):
    run: str
    history: list[float]


def train(
    posterior: Posterior,
    dataset: Any,
    epochs: int = 10,
    *,
    loss: Loss | None = None,
    delta: float = 0.05,
    bound: str = "kl",
    lam: float | None = None,
    batch_size: int | None = None,
    learning_rate: float = LEARNING_RATE,
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> list[float]:
    """Train `posterior` in place, by minimising its `Objective`.

    `certify` may then use the very rows trained on here. Choosing sigma or anything else of the
    prior by the figures returned is an attempt that must be paid for.

    Args:
        posterior: The `Posterior` to train.
        dataset: The rows.
        epochs: The number of passes over them.
        loss: A `Loss`. The error rate by default.
        delta: The δ of the bound that is minimised.
        bound: "kl", "quadratic", "mcallester" or "hoeffding".
        lam: The λ of "hoeffding", which also minimises Catoni's bound at c = λ.
        batch_size: The rows in a step. By default a fiftieth of them, from 16 to 256.
        learning_rate: Adam's rate, in units of sigma.
        seed: Fixes the order of the rows and the noise of training.
        checkpoint: A file that is written after each epoch. The same call resumes from it.
        progress: Whether to show progress on a terminal.

    Returns:
        The mean of the objective in each epoch. These figures are not certificates.

    Examples:
        >>> inputs = torch.randn(200, 4)
        >>> posterior = Posterior(torch.nn.Linear(4, 2), prior_data="none", sigma=0.5)
        >>> history = train(posterior, (inputs, (inputs[:, 0] > 0).long()), epochs=4)
        >>> len(history)
        4
    """
    schedule = Schedule(epochs, batch_size, learning_rate, seed)
    rows = rows_for(network_of(posterior), dataset)
    objective = Objective(posterior, n=rows.count(), delta=delta, loss=loss, bound=bound, lam=lam)
    trainer = Trainer(posterior, objective, schedule)
    if checkpoint is not None:
        prior = weights_sha256(posterior._network.module), posterior._grid, posterior._names
        settings = rows.count(), objective._loss.name, delta, bound, lam, schedule
        trainer.resume(Path(checkpoint), ascii((prior, settings, *posterior._scales)))
    return trainer.run(rows, progress)


class Trainer:
    def __init__(self, posterior: Posterior, objective: Objective, schedule: Schedule) -> None:
        self._posterior, self._objective, self._schedule = posterior, objective, schedule
        self._history: list[float] = []
        self._checkpoint: tuple[Path, str] | None = None
        groups: list[Any] = [posterior._shifts, posterior._log_spreads, [posterior._log_sigma]]
        # A vacuous bound is nearly flat, and Adam must still follow it.
        self._optimiser = torch.optim.Adam([{"params": list(g)} for g in groups], eps=1e-16)

    def run(self, rows: DatasetRows, progress: bool) -> list[float]:
        self._posterior._network.require_unchanged()
        n, epochs = rows.count(), self._schedule.epochs
        remaining = range(len(self._history), epochs)
        # A resumed run takes the same path as a straight one, since the two can round differently.
        kept = _head_only(self._posterior, rows, progress) if epochs > 1 and remaining else None
        rows, forward = kept or (rows, self._whole_model)
        total = n * len(remaining)
        with torch.enable_grad(), progress_bar("Training", total, show=progress) as advance:
            for epoch in remaining:
                noise = Stream(self._schedule.seed, epoch)
                shuffle = np.random.default_rng([self._schedule.seed, epoch])
                count, summed = 0, 0.0
                for batch in rows.batches(self._schedule.size(n), shuffle):
                    upper = self._objective(forward(batch, noise), batch.targets)
                    self._step(upper, (epoch + count / n) / epochs)
                    count, summed = count + len(batch), summed + upper.item() * len(batch)
                    advance(len(batch))
                require_same_length(n, count)
                self._history.append(summed / n)
                self._save()
        self._optimiser.zero_grad()
        return self._history

    def resume(self, path: Path, run: str) -> None:
        self._checkpoint = path, run
        if not path.exists():
            return
        header, groups = storage.read(path, _Checkpoint)
        if header.run != run:
            raise InputError(
                f"{path} is the checkpoint of another run: its prior, number of rows or settings "
                "differ. Repeat the call that wrote it, or give a new file name."
            )
        storage.restore(path, self._posterior, groups.pop("posterior", {}))
        moments = {int(index): tensors for index, tensors in groups.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._history = header.history

    def _save(self) -> None:
        if self._checkpoint is not None:
            path, run = self._checkpoint
            moments = {str(i): each for i, each in self._optimiser.state_dict()["state"].items()}
            groups = {"posterior": self._posterior.state_dict(), **moments}
            storage.write(path, _Checkpoint(run, self._history), groups)

    def _whole_model(self, batch: Batch, noise: Noise) -> Any:
        network, noisy = self._posterior._network, partial(self._posterior._noisy, noise)
        return call(network.module, batch.to(network.device), noisy)

    def _step(self, upper: Tensor, done: float) -> None:
        rate = self._schedule.learning_rate * math.cos(math.pi / 2 * min(done, 1)) ** 2
        rates = rate, rate / 10, rate / 3 * (done < _SIGMA_SETTLES)
        for group, each in zip(self._optimiser.param_groups, rates, strict=True):
            group["lr"] = each
        self._optimiser.zero_grad()
        upper.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        grid = self._posterior._grid
        self._posterior._log_sigma.data.clamp_(math.log(grid[0]), math.log(grid[-1]))


def _head_only(
    posterior: Posterior, rows: DatasetRows, progress: bool
) -> tuple[DatasetRows, Forward] | None:
    """Where only the last layer is random, its inputs are computed once and kept."""
    network, weights, n = posterior._network, posterior._frozen(), rows.count()
    if len(weights) > 2:
        return None
    features, targets = [], []
    with torch.no_grad(), progress_bar("Computing features", n, show=progress) as advance:
        for batch in rows.batches(batch_size_for(network, rows, None)):
            try:
                head = watched_pass(network, weights, batch, Stream(0))[1]
            except InexactUse:
                return None
            if head is None or batch.targets.dim() > 1 and batch.unpadded:  # noqa: RUF021
                return None
            if n * head.arguments[0].shape[-1] > _MOST_KEPT_FEATURES:
                return None
            inputs, *layer = head.arguments
            features.append(inputs.reshape(len(batch), -1).cpu())
            targets.append(batch.targets)
            advance(len(batch))
    require_same_length(n, sum(map(len, targets)))
    names = {gaussian: name for name, gaussian in weights.items()}

    def forward(batch: Batch, noise: Noise) -> Tensor:
        now = Watcher(len(batch), noise).stand_ins(posterior._weights())
        current: Any = [now[names[t.gaussian]] if isinstance(t, StandIn) else t for t in layer]
        return linear_moments(batch.to(network.device).inputs[0], *current).draw(noise)

    return rows_of((torch.cat(features), torch.cat(targets))), forward
