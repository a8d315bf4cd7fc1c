"""One call from a model and a data set to a certificate, with a prior learnt on a split."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from torch import nn
from torch.utils.data import Dataset

from riskcert.bounds.rounding import share_of
from riskcert.bounds.tuning import catoni_parameter
from riskcert.certificate.document import Certificate
from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise, premise
from riskcert.errors import InputError
from riskcert.evidence.rows.splitting import UnitOrder, order_units
from riskcert.rules.assembly import with_notes
from riskcert.rules.budget import Budget, checked_count
from riskcert.torch.arguments import argue_draw, argue_fixed, argue_random_prior, argue_randomised
from riskcert.torch.data.identity import identify, identify_prior_data
from riskcert.torch.data.overlap import require_distinct
from riskcert.torch.data.rows import DatasetRows
from riskcert.torch.losses import Loss, chosen
from riskcert.torch.model.inputs import batch_size_for, rows_for
from riskcert.torch.model.network import Network, copied
from riskcert.torch.model.randomness import Scaling, checked_grid, layer_scales, random_names
from riskcert.torch.model.watcher import InexactUse
from riskcert.torch.posterior import Posterior
from riskcert.torch.sampling.bound_rows import BoundRows
from riskcert.torch.sampling.estimates import planned
from riskcert.torch.sampling.planning import PROBE_ROWS
from riskcert.torch.statements import Argued, issue_for, width_premises
from riskcert.torch.training.objective import Objective, checked_parameter
from riskcert.torch.training.prior import (
    harmless_sigma,
    returned_model,
    train_plainly,
    tuning_losses,
)
from riskcert.torch.training.trainer import Schedule, Trainer

_MOST_TUNING_ROWS = 1000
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
    prior_learning_rate: float | None = None,
    epochs: int = 2,
    sigma: float | Sequence[float] | None = None,
    random: str | Iterable[str] | None = None,
    scale: Scaling = None,
    loss: Loss | None = None,
    draws: int | None = None,
    attempts: int = 1,
    seed: int = 0,
    progress: bool = True,
) -> tuple[Any, Certificate]:
    """Train a prior on some of the rows and a posterior on the others, and certify the better.

    The prior gets its own exact hold-out bound with 90% of δ, and the posterior gets Catoni's bound
    with the rest. A few of the prior's rows are kept from its training, to choose c and sigma.

    Args:
        model: Any `nn.Module`. It is copied.
        dataset: The rows.
        delta: The chance that the certificate is wrong, for both bounds together.
        prior_data: Every row that the model's weights have seen already, or "none".
        predictor: "randomised" for weights drawn afresh for each input, or "draw" for one fixed
            model. Choose before seeing either.
        prior_fraction: The share of the rows that the prior gets.
        train_prior: `train_prior(copy, rows)` replaces the built-in training of the prior, and must
            use no other rows. It trains the copy in place, or returns the trained model.
        prior_epochs: The built-in training's passes. By default 10, or enough for 300 steps.
        prior_learning_rate: Its highest learning rate. By default short trials on the prior's rows
            choose one from 0.003 down to 0.00002.
        epochs: The posterior's passes over its rows.
        sigma: The prior's standard deviation, or a grid, as for `Posterior`. By default it is the
            largest that does the prior little harm.
        random: The random layers or parameters, as for `Posterior`.
        scale: A factor on sigma for each layer, as for `Posterior`.
        loss: A `Loss`. The error rate by default.
        draws: The least number of weight draws for a randomised posterior's bound.
        attempts: How many certificates you will try on these rows. Each gets that share of `delta`.
        seed: Fixes the split and the training, but not the draws that certify.
        progress: Whether to show progress on a terminal.

    Returns:
        The predictor with the lower bound, and a certificate whose first claim is about it. The
        predictor is a `Posterior` or, for "draw", an ordinary model. The certificate's `notes` give
        the split and what the posterior gained.

    Examples:
        >>> import torch
        >>> inputs = torch.randn(400, 4)
        >>> rows = inputs, (inputs[:, 0] > 0).long()
        >>> model, certificate = fit(nn.Linear(4, 2), rows, prior_data="none", predictor="draw")
        >>> certificate.notes["split"]
        '252 rows trained the prior, 28 chose its settings, and 120 are in the bounds'
    """
    if predictor not in ("randomised", "draw"):
        raise InputError(f'predictor is {predictor!r}. Give "randomised" or "draw".')
    if predictor == "draw" and draws is not None:
        raise InputError('predictor="draw" makes exactly one draw. Leave out draws.')
    rate = checked_parameter(prior_learning_rate, "prior_learning_rate")
    if train_prior is not None and rate is not None:
        raise InputError("train_prior sets its own learning rate. Leave out prior_learning_rate.")
    budget, loss, schedule = Budget(delta, attempts), chosen(loss), Schedule(epochs, seed=seed)
    names, grid = random_names(model, random), None if sigma is None else checked_grid(sigma)
    layer_scales(model, names, scale)
    draws = None if draws is None else checked_count(draws, "draws")
    network, earlier = Network(model), identify_prior_data(prior_data, progress)
    rows = rows_for(network, dataset)
    # Repeats and overlap are refused now, before any time is spent on training.
    ids = identify(rows, progress, compared=False)
    require_distinct(ids)
    units = order_units(ids.row_keys(), ids.labels, seed)
    learning, tuning, bound = _split(rows, units, prior_fraction)
    seen = earlier | identify(learning, progress) | identify(tuning, progress)
    sample = BoundRows.unseen(network, bound, seen, None, progress)
    units.note(sample.findings)
    del network

    trained, premises = copied(model), [Premise("split-seed-first")]
    if train_prior is None:
        passes = None if prior_epochs is None else checked_count(prior_epochs, "prior_epochs")
        train_plainly(trained, learning, loss, passes, rate, seed, progress)
    else:
        premises.append(Premise("own-prior-training"))
        if (own := returned_model(train_prior(trained, learning.dataset), trained)) is not trained:
            trained, names = own, random_names(own, random)

    def around_prior(sigma: float | Sequence[float]) -> Posterior:
        posterior = Posterior(trained, prior_data="none", sigma=sigma, random=names, scale=scale)
        posterior._seen = seen
        return posterior

    # Fixed here, before any bound is seen: each of the two has its own share whichever wins.
    for_prior, for_posterior = share_of(budget.available, 9, 10), share_of(budget.available, 1, 10)
    unit = around_prior(1.0)
    if unit._network.quantises_batches and sample.batch_size > 1:
        sample = BoundRows.unseen(unit._network, bound, seen, None, progress)
        units.note(sample.findings)
    c, widths = _settings(unit, tuning, sample, loss, for_posterior, grid)
    del unit

    posterior = around_prior(widths)
    premises += [premise("c-apart", c=c), *width_premises(posterior, tuned=grid is None)]
    objective = Objective(posterior, n=sample.n, delta=delta, loss=loss, bound="hoeffding", lam=c)
    Trainer(posterior, objective, schedule).run(bound, progress)
    # Noise can only be expected to harm the prior, so it has the least sigma on offer.
    prior = around_prior(widths[0])
    held_out: Argued | None
    if predictor == "draw":
        candidate, learnt = argue_draw(posterior, sample, for_posterior, loss, c)
        fallback, family = prior._with_weights({}), Family("prior-network")
        held_out = argue_fixed(Network(fallback), sample, for_prior, loss, family)
    else:
        candidate, fallback = posterior, prior
        learnt = argue_randomised(posterior, sample, for_posterior, loss, c, draws)
        held_out = _held_out_randomly(prior, tuning, sample, for_prior, loss)

    shipped, argued = candidate, [learnt]
    if held_out is None:
        argued = [replace(learnt, argument=learnt.argument.forfeiting("hold-out", for_prior))]
    elif learnt.upper < held_out.upper:
        argued.append(held_out)
    else:
        kept = held_out.argument.forfeiting("posterior", for_posterior)
        shipped, argued = fallback, [replace(held_out, argument=kept)]
    sizes = {"learning": learning.count(), "tuning": tuning.count(), "others": sample.n}
    premises.append(premise("network-split", rows=sum(sizes.values()), **sizes))
    seeds = {"split": seed, **learnt.seeds}
    certificate = issue_for(
        argued, budget, sample=sample, seen=seen, premises=premises, seeds=seeds
    )
    return shipped, with_notes(certificate, _account(sizes, learnt, held_out))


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


def _settings(
    unit: Posterior,
    tuning: DatasetRows,
    sample: BoundRows,
    loss: Loss,
    delta: float,
    grid: tuple[float, ...] | None,
) -> tuple[float, tuple[float, ...]]:
    """Catoni's c and the sigmas on offer, from the tuning rows and the size of the `sample`."""
    n, size = sample.n, batch_size_for(unit._network, tuning, None)
    losses = tuning_losses(unit, tuning, loss, 0.0, size)
    # One more loss of a half keeps a clean run on a few rows from promising a perfect model.
    risk = (losses.sum().item() + 0.5) / (len(losses) + 1)
    gap = math.sqrt(-2 * risk * math.log(delta) / n)
    c = float(catoni_parameter(risk, _GUESSED_KL, n, delta))
    return c, grid or (harmless_sigma(unit, tuning, loss, losses, gap / 10, size),)


def _held_out_randomly(
    prior: Posterior, tuning: DatasetRows, sample: BoundRows, delta: float, loss: Loss
) -> Argued | None:
    """None if the fast path is stopped. That may depend on the draws, so there is no second try."""
    # The plan decides how many rows count, so it is made from rows that are not among them.
    network = prior._network
    probe = next(tuning.batches(min(PROBE_ROWS, batch_size_for(network, tuning, None))))
    plan = planned(network, prior._checked(), probe, sample, loss, None)
    try:
        return argue_random_prior(prior, plan, sample, delta, loss)
    except InexactUse:
        return None


def _account(sizes: dict[str, int], learnt: Argued, held_out: Argued | None) -> dict[str, str]:
    split = "{learning:,} rows trained the prior, {tuning:,} chose its settings, and {others:,} are"
    gain = "the prior has no bound of its own to compare with"
    if held_out is not None:
        figures = f"its bound is {learnt.upper:.4g} and the prior's {held_out.upper:.4g}"
        gained = held_out.upper - learnt.upper
        gain = (
            f"{gained:.2g}: {figures}" if gained > 0 else f"nothing: {figures}, so the prior ships"
        )
    return {"split": f"{split.format(**sizes)} in the bounds", "the posterior gained": gain}
