"""One call from a model and a data set to a certificate, with a prior learnt on a split."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from riskcert.bounds.tuning import catoni_parameter
from riskcert.certificate.document import Certificate
from riskcert.certificate.premises import Premise, premise
from riskcert.errors import InputError
from riskcert.evidence.rows.splitting import UnitOrder, order_units
from riskcert.progress import progress_bar
from riskcert.rules.budget import Budget, checked_count
from riskcert.torch.certifying import certify_one_draw, certify_sample
from riskcert.torch.data.identity import identify, identify_prior_data
from riskcert.torch.data.overlap import require_distinct
from riskcert.torch.data.rows import DatasetRows
from riskcert.torch.losses import Loss, chosen, for_plain_training
from riskcert.torch.model.gaussian import Stream, draw
from riskcert.torch.model.inputs import rows_for
from riskcert.torch.model.network import (
    Network,
    call,
    copied,
    device_of,
    one_for_each_row,
    predictions,
)
from riskcert.torch.posterior import Posterior, checked_grid, random_names
from riskcert.torch.sampling.bound_rows import BATCH_SIZE, BoundRows
from riskcert.torch.statements import sigma_premise
from riskcert.torch.training.objective import Objective, require_gradient
from riskcert.torch.training.trainer import Schedule, Trainer

_MOST_TUNING_ROWS = 1000
_PRIOR_LEARNING_RATE = 3e-3
_FEWEST_PRIOR_STEPS = 300
_GUESSED_KL = 1.0


def fit(
    model: nn.Module,
    dataset: Any,
    delta: float = 0.05,
    *,
    prior_data: Any,
    predictor: str = "randomised",
    prior_fraction: float = 0.7,
    train_prior: Callable[[nn.Module, Dataset[Any]], object] | None = None,
    prior_epochs: int | None = None,
    epochs: int = 2,
    sigma: float | Sequence[float] | None = None,
    random: str | Iterable[str] | None = None,
    loss: Loss | None = None,
    draws: int | None = None,
    attempts: int = 1,
    seed: int = 0,
    progress: bool = True,
) -> tuple[Any, Certificate]:
    """Split the rows, train a prior on one part, then train and certify a posterior on the other.

    `model` is copied, and `prior_data` is what its weights have seen already, or "none".
    `train_prior(copy, rows)` may replace the built-in training of the prior, and must use no other
    rows. It trains the copy in place, or returns the trained model. A few of the prior's rows are
    kept from it, to choose Catoni's c and, by default, sigma.

    The certificate comes with the `Posterior` that it is about or, with `predictor="draw"`, with an
    ordinary model that holds one fixed draw of the weights. Choose before seeing either.
    """
    if predictor not in ("randomised", "draw"):
        raise InputError(f'predictor is {predictor!r}. Give "randomised" or "draw".')
    if predictor == "draw" and draws is not None:
        raise InputError('predictor="draw" makes exactly one draw. Leave out draws.')
    budget, loss, schedule = Budget(delta, attempts), chosen(loss), Schedule(epochs, seed=seed)
    names = random_names(model, random)
    grid = None if sigma is None else checked_grid(sigma)
    checked_count(1 if draws is None else draws, "draws")
    rows, earlier = rows_for(Network(model), dataset), identify_prior_data(prior_data, progress)
    # Repeats and overlap are refused now, before any time is spent on training.
    ids = identify(rows, progress, compared=False)
    require_distinct(ids)
    units = order_units(ids.row_keys(), ids.labels, seed)
    learning, tuning, bound = _split(rows, units, prior_fraction)
    seen = earlier | identify(learning, progress) | identify(tuning, progress)
    sample = BoundRows.unseen(bound, seen, BATCH_SIZE, progress)
    units.note(sample.findings)

    prior = copied(model)
    if train_prior is None:
        _train_plainly(prior, learning, loss, prior_epochs, seed, progress)
    elif (returned := _returned_model(train_prior(prior, learning.dataset), prior)) is not prior:
        prior, names = returned, random_names(returned, random)

    centre = Posterior(prior, prior_data="none", random=names)
    losses = _tuning_losses(centre, tuning, loss, 0.0)
    # One more loss of a half keeps a clean run on a few rows from promising a perfect model.
    risk = (losses.sum().item() + 0.5) / (len(losses) + 1)
    c = float(catoni_parameter(risk, _GUESSED_KL, sample.n, budget.available))
    premises = [Premise("split-seed-first"), premise("c-apart", c=c)]
    if grid is None:
        gap = math.sqrt(-2 * risk * math.log(budget.available) / sample.n)
        grid = (_harmless_sigma(centre, tuning, loss, losses, gap / 10),)
        premises.append(premise("sigma-apart", sigma=grid[0]))
    else:
        premises.append(sigma_premise(grid))
    if train_prior is not None:
        premises.append(Premise("own-prior-training"))

    posterior = Posterior(prior, prior_data="none", sigma=grid, random=names)
    posterior._seen = seen
    objective = Objective(posterior, n=sample.n, delta=delta, loss=loss, bound="hoeffding", lam=c)
    Trainer(posterior, objective, schedule).run(bound, progress)
    seeds = {"split": seed}
    if predictor == "draw":
        return certify_one_draw(posterior, sample, budget, loss, c, premises, seeds)
    return posterior, certify_sample(posterior, sample, budget, loss, c, draws, premises, seeds)


def _returned_model(result: object, given: nn.Module) -> nn.Module:
    """The prior that `train_prior` means. Other results, such as a history, are ignored."""
    if isinstance(result, nn.Module) and not isinstance(result, Posterior):
        return result
    if _holds_weights(result, given):
        raise InputError(
            f"train_prior returned a {type(result).__name__} that holds a model or its weights. "
            "Return the trained nn.Module alone, or train the given one in place and return None."
        )
    return given


def _holds_weights(result: object, given: nn.Module) -> bool:
    if isinstance(result, Mapping):
        named = not result.keys().isdisjoint(name for name, _ in given.named_parameters())
        return named or _holds_weights(list(result.values()), given)
    if isinstance(result, tuple | list):
        return any(_holds_weights(part, given) for part in result)
    return isinstance(result, nn.Module) and result is not given


def _split(
    rows: DatasetRows, units: UnitOrder, prior_fraction: float
) -> tuple[DatasetRows, DatasetRows, DatasetRows]:
    """Rows to learn the prior on, to tune it on, and for the bound."""
    if not (isinstance(prior_fraction, Real) and 0 < prior_fraction < 1):
        raise InputError(
            f"prior_fraction is {prior_fraction!r}. Give a number between 0 and 1; "
            "for a prior that sees no rows use Posterior, train and certify."
        )
    n = len(units)
    if n < 3:
        raise InputError(f"The data set has {n} rows, too few to split. Give at least 3.")
    cut = min(max(round(prior_fraction * n), 2), n - 1)
    kept = min(math.ceil(cut / 10), _MOST_TUNING_ROWS)
    tuning, learning, bound = np.split(units.rows, units.starts[[kept, cut]])
    return rows.select(learning), rows.select(tuning), rows.select(bound)


def _train_plainly(
    model: nn.Module, rows: DatasetRows, loss: Loss, epochs: int | None, seed: int, progress: bool
) -> None:
    """AdamW with one cycle of the learning rate, on the parameters that require a gradient."""
    n = rows.count()
    size = min(128, max(16, n // 50))
    # A last batch of one row would stop BatchNorm.
    steps = max(1, n // size)
    if epochs is None:
        epochs = max(10, math.ceil(_FEWEST_PRIOR_STEPS / steps))
    total = checked_count(epochs, "prior_epochs") * steps
    learnt = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if not learnt:
        raise InputError("No parameter requires a gradient, so the prior cannot be trained.")
    optimiser = torch.optim.AdamW(learnt, weight_decay=0.05)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, _PRIOR_LEARNING_RATE, total + 1)
    function, device = for_plain_training(loss), device_of(model)
    shuffle = np.random.default_rng(seed)
    model.train()
    for layer in model.modules():
        # A frozen backbone keeps its own statistics.
        if {parameter.requires_grad for parameter in layer.parameters()} == {False}:
            layer.eval()
    with (
        torch.enable_grad(),
        torch.random.fork_rng(devices=[]),
        progress_bar("Training the prior", total, show=progress) as advance,
    ):
        torch.default_generator.manual_seed(seed)
        for _ in range(epochs):
            for batch in islice(rows.batches(size, shuffle), steps):
                batch = batch.to(device)
                outputs = one_for_each_row(predictions(call(model, batch)), len(batch))
                mean = function(outputs, batch.targets).float().mean()
                require_gradient(mean)
                optimiser.zero_grad()
                mean.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                cycle.step()
                advance(1)


def _tuning_losses(centre: Posterior, rows: DatasetRows, loss: Loss, sigma: float) -> Tensor:
    """Each row's loss, from 0 to 1, under noise of this size."""
    network, noise, (low, high) = centre._network, Stream(0), loss.loss_range
    weights = {
        name: replace(each, sigma=each.sigma.new_tensor(sigma))
        for name, each in centre._frozen().items()
    }
    with torch.no_grad():
        batches = (batch.to(network.device) for batch in rows.batches(32))
        losses = [loss(network.run(b, draw(weights, noise)), b.targets) for b in batches]
    return ((torch.cat(losses).float() - low) / (high - low)).clamp(0, 1)


def _harmless_sigma(
    centre: Posterior, rows: DatasetRows, loss: Loss, plain: Tensor, allowance: float
) -> float:
    """The largest sigma, in steps of two, whose noise adds at most `allowance` to the risk."""
    centres = torch.cat([weights.flatten().float() for weights in centre._centres()])
    typical = centres.square().mean().sqrt().item() or 1.0
    sigma = typical / 256
    while sigma < typical:
        change = _tuning_losses(centre, rows, loss, 2 * sigma) - plain
        # Losses move both ways and nearly cancel: the rise is of second order in their movement.
        if max(change.mean().item(), change.abs().mean().item() / 20) > allowance:
            break
        sigma *= 2
    return sigma
