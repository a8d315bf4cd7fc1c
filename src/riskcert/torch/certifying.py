"""Certificates for a posterior, for one draw from it, and for a plain model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from riskcert import bounds
from riskcert.bounds.disintegrated import gaussian_log_ratio
from riskcert.bounds.rounding import ratio_down, ratio_up, share_of, total_up
from riskcert.certificate.document import Certificate
from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise, premise
from riskcert.errors import InputError
from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.evidence.rows.draws import fresh_seed, keyed_seed
from riskcert.evidence.summary import Summariser
from riskcert.rules.budget import Budget, checked_count
from riskcert.rules.posterior import argue_posterior
from riskcert.rules.selection.holdout import argue_holdout
from riskcert.torch.data.identity import identify_prior_data
from riskcert.torch.data.rows import Batch
from riskcert.torch.losses import Loss, chosen, on_grid, quantity_of
from riskcert.torch.model import independence
from riskcert.torch.model.gaussian import Stream, Weights
from riskcert.torch.model.inputs import rows_for
from riskcert.torch.model.network import Network, weights_sha256
from riskcert.torch.posterior import Posterior, require_posterior
from riskcert.torch.sampling.bound_rows import BATCH_SIZE, BoundRows
from riskcert.torch.sampling.estimates import estimate
from riskcert.torch.sampling.planning import PROBE_ROWS
from riskcert.torch.sampling.ranks import Ranks
from riskcert.torch.statements import RANDOM_NETWORK, issue_for, sigma_premise
from riskcert.torch.training.objective import checked_parameter


def certify(
    posterior: Posterior,
    dataset: Any,
    delta: float = 0.05,
    *,
    loss: Loss | None = None,
    c: float | None = None,
    draws: int | None = None,
    attempts: int = 1,
    batch_size: int = BATCH_SIZE,
    group: Any = None,
    progress: bool = True,
) -> Certificate:
    """Bound the risk of the network whose weights are drawn afresh for each input.

    `dataset` may hold the rows that the posterior was trained on, but none of the prior's.
    The bound is PAC-Bayes-kl, or Catoni's if `c` is given; `c` must be fixed before these rows are
    seen. Sampling error is in the bound, and shrinks with `draws`, the least number of independent
    weight draws. With a torch.distributed `group`, every rank makes this same call, takes a share
    of the work and returns the same certificate.
    """
    budget, loss, c = Budget(delta, attempts), chosen(loss), checked_parameter(c, "c")
    require_posterior(posterior)
    ranks = Ranks(group)
    rows = ranks.here(lambda: rows_for(posterior._network, dataset))
    sample = BoundRows.unseen(rows, posterior._seen, batch_size, progress, ranks)
    return certify_sample(posterior, sample, budget, loss, c, draws, _choices(posterior, c), {})


def certify_sample(
    posterior: Posterior,
    sample: BoundRows,
    budget: Budget,
    loss: Loss,
    c: float | None,
    draws: int | None,
    premises: Iterable[Premise],
    seeds: Mapping[str, int],
) -> Certificate:
    network = posterior._network
    draws = None if draws is None else checked_count(draws, "draws")
    weights = sample.ranks.here(posterior._checked)
    model_hash = weights_sha256(network.module, weights)
    settings = budget, loss.name, loss.loss_range, c, draws, sample.batch_size, posterior._grid
    sample.ranks.require_same(posterior=model_hash, rows=sample.ids.sha256(), settings=settings)
    estimated = estimate(network, [weights], sample, loss, draws)
    # Whether a watched pass is stopped may depend on its draws, so a restart is a second try.
    # The theorem's share must not depend on the path that the data led to, so its share is
    # always set aside. It is larger than the share for sampling, which is what a restart spends.
    argument = argue_posterior(
        risk=estimated.means[0],
        divergence=kl_between(weights, None),
        n=sample.n,
        delta=share_of(budget.available, 9, 10),
        quantity=quantity_of(loss),
        family=RANDOM_NETWORK,
        c=c,
        prior_weight=ratio_down(1, len(posterior._grid)),
        sampling=estimated.sampling,
        sampling_percent=10,
    )
    return issue_for(
        network,
        argument.forfeiting("restart", share_of(budget.available, 1, 10)),
        budget,
        sample=sample,
        seen=posterior._seen,
        model_hash=model_hash,
        premises=premises,
        seeds={**seeds, "draws": estimated.seed},
    )


def certify_draw(
    posterior: Posterior,
    dataset: Any,
    delta: float = 0.05,
    *,
    loss: Loss | None = None,
    c: float | None = None,
    attempts: int = 1,
    batch_size: int = BATCH_SIZE,
    progress: bool = True,
) -> tuple[nn.Module, Certificate]:
    """Draw one set of weights, and return a model that holds them with its certificate.

    The model is an ordinary copy of yours, in eval mode. Drawing again for a better figure is
    another attempt. The arguments are those of `certify`.
    """
    budget, loss, c = Budget(delta, attempts), chosen(loss), checked_parameter(c, "c")
    require_posterior(posterior)
    rows = rows_for(posterior._network, dataset)
    sample = BoundRows.unseen(rows, posterior._seen, batch_size, progress)
    return certify_one_draw(posterior, sample, budget, loss, c, _choices(posterior, c), {})


def certify_one_draw(
    posterior: Posterior,
    sample: BoundRows,
    budget: Budget,
    loss: Loss,
    c: float | None,
    premises: Iterable[Premise],
    seeds: Mapping[str, int],
) -> tuple[nn.Module, Certificate]:
    seed = fresh_seed()
    weights = posterior._checked()
    frozen = weights_sha256(posterior._network.module, weights)
    key = keyed_seed(seed, "draw", sample.ids.sha256(), frozen)
    values, log_ratio = _one_draw(weights, Stream(key))
    model = posterior._with_weights(values)
    # What is scored is the very model that is handed back.
    network = Network(model)

    def summed(_: int, batch: Batch) -> int:
        return int(_fixed_losses(network, batch, loss).on_grid()[0].sum())

    _require_repeatable(network, sample)
    argument = argue_posterior(
        risk=ratio_up(sample.total(summed), GRID_STEPS * sample.n),
        divergence=log_ratio,
        n=sample.n,
        delta=budget.available,
        quantity=quantity_of(loss),
        family=RANDOM_NETWORK,
        single_draw=True,
        c=c,
        prior_weight=ratio_down(1, len(posterior._grid)),
    )
    posterior._network.require_unchanged()
    return model, issue_for(
        network,
        argument,
        budget,
        sample=sample,
        seen=posterior._seen,
        model_hash=weights_sha256(network.module),
        premises=premises,
        seeds={**seeds, "draw": seed},
    )


def certify_holdout(
    model: nn.Module,
    dataset: Any,
    delta: float = 0.05,
    *,
    prior_data: Any,
    loss: Loss | None = None,
    attempts: int = 1,
    batch_size: int = BATCH_SIZE,
    progress: bool = True,
) -> Certificate:
    """Bound the risk of a plain model, in eval mode, on rows that it has never seen.

    `prior_data` is every row that it was trained, tuned or chosen on, or "none".
    """
    budget, loss = Budget(delta, attempts), chosen(loss)
    if isinstance(model, Posterior):
        raise InputError("This is a Posterior, not a fixed model. Use certify or certify_draw.")
    network, seen = Network(model), identify_prior_data(prior_data, progress)
    sample = BoundRows.unseen(rows_for(network, dataset), seen, batch_size, progress)
    summarise = Summariser([type(network.module).__name__], whole_counts=True)
    _require_repeatable(network, sample)
    argument = argue_holdout(
        sample.total(lambda _, batch: summarise(_fixed_losses(network, batch, loss))),
        budget.available,
        quantity_of(loss),
        Family("network"),
    )
    model_hash = weights_sha256(network.module)
    return issue_for(network, argument, budget, sample=sample, seen=seen, model_hash=model_hash)


def kl_between(weights: Weights, earlier: Weights | None) -> float:
    """KL from the prior, or from an earlier posterior on it, in float64 and rounded up."""
    terms = [
        bounds.kl_gaussian(
            mean=_float64(each.shift),
            sigma=_float64(each.spread),
            prior_mean=_float64(earlier[name].shift) if earlier else 0.0,
            prior_sigma=_float64(earlier[name].spread) if earlier else 1.0,
        )
        for name, each in weights.items()
    ]
    return total_up(np.array(terms), 0)


def _one_draw(weights: Weights, noise: Stream) -> tuple[dict[str, Tensor], float]:
    """Weights, and the log density ratio at the float64 point that they are rounded from."""
    values, terms = {}, []
    for name, each in weights.items():
        shift, spread = each.shift.cpu().double(), each.spread.cpu().double()
        z = shift + spread * noise(shift.shape, shift)
        on_cpu = replace(each, centre=each.centre.cpu(), sigma=each.sigma.cpu())
        values[name] = on_cpu.weights_at(z)
        terms.append(gaussian_log_ratio(z.numpy(), shift.numpy(), spread.numpy(), 0.0, 1.0))
    return values, total_up(np.array(terms), 0)


def _float64(tensor: Tensor) -> NDArray[np.float64]:
    return tensor.cpu().double().numpy()


def _choices(posterior: Posterior, c: float | None) -> list[Premise]:
    choices = [sigma_premise(posterior._grid)]
    if c is not None:
        choices.append(premise("c-first", c=c))
    return choices


def _require_repeatable(network: Network, sample: BoundRows) -> None:
    with torch.no_grad():
        independence.require_repeatable(network, {}, sample.opening(PROBE_ROWS).to(network.device))


def _fixed_losses(network: Network, batch: Batch, loss: Loss) -> LossBlock:
    batch = batch.to(network.device)
    outputs = network.run(batch, {})
    block = on_grid(loss, outputs, batch.targets)
    independence.require_rowwise(lambda rows: network.run(rows, {}), batch, outputs)
    independence.require_rowwise_loss(loss, outputs, batch.targets)
    return block
