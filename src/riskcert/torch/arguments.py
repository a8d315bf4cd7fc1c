"""From a network and its rows to an argument: for a posterior, one draw of it, or a fixed model."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from riskcert import bounds
from riskcert.bounds.disintegrated import gaussian_log_ratio
from riskcert.bounds.rounding import ratio_down, ratio_up, share_of, total_up
from riskcert.certificate.families import Family
from riskcert.chance import fresh_seed, keyed_seed
from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.evidence.summary import Summariser
from riskcert.rules.posterior import argue_posterior, sampling_share
from riskcert.rules.selection.holdout import argue_holdout
from riskcert.torch.data.batch import Batch
from riskcert.torch.losses import Loss, on_grid, quantity_of
from riskcert.torch.model import independence
from riskcert.torch.model.gaussian import Stream, Weights
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.network import Network
from riskcert.torch.posterior import Posterior
from riskcert.torch.sampling.bound_rows import BoundRows
from riskcert.torch.sampling.estimates import estimate, one_draw_each
from riskcert.torch.sampling.planning import SamplingPlan
from riskcert.torch.statements import RANDOM_NETWORK, Argued


def argue_randomised(
    posterior: Posterior,
    sample: BoundRows,
    delta: float,
    loss: Loss,
    c: float | None,
    draws: int | None,
) -> Argued:
    network = posterior._network
    weights = sample.ranks.here(posterior._checked)
    frozen = model_hash(network, weights)
    settings = delta, loss.name, loss.loss_range, c, draws, sample.batch_size, posterior._grid
    sample.ranks.require_same(posterior=frozen, rows=sample.ids.sha256(), settings=settings)
    # Whether a watched pass is stopped may depend on its draws, so a restart is a second try.
    # The theorem's share must not depend on the path that the data led to, so its share is
    # always set aside. It is larger than the share for sampling, which is what a restart spends.
    spent, restart = share_of(delta, 9, 10), share_of(delta, 1, 10)
    estimated = estimate(network, [weights], sample, loss, draws, sampling_share(spent))
    argument = argue_posterior(
        risk=estimated.losses,
        divergence=kl_between(weights, None),
        n=sample.n,
        delta=spent,
        quantity=quantity_of(loss),
        family=RANDOM_NETWORK,
        c=c,
        without_c="betting",
        prior_weight=ratio_down(1, len(posterior._grid)),
    )
    network.require_unchanged()
    return Argued(argument.forfeiting("restart", restart), frozen, {"draws": estimated.seed})


def argue_draw(
    posterior: Posterior, sample: BoundRows, delta: float, loss: Loss, c: float | None
) -> tuple[nn.Module, Argued]:
    seed, weights = fresh_seed(), posterior._checked()
    key = keyed_seed(seed, "draw", sample.ids.sha256(), model_hash(posterior._network, weights))
    values, log_ratio = _one_draw(weights, Stream(key))
    model = posterior._with_weights(values)
    # What is scored is the very model that is handed back.
    network = Network(model)

    def summed(_: int, batch: Batch) -> int:
        return int(fixed_losses(network, batch, loss).on_grid()[0].sum())

    require_independent(network, sample, loss)
    argument = argue_posterior(
        risk=ratio_up(sample.total(summed), GRID_STEPS * sample.n),
        divergence=log_ratio,
        n=sample.n,
        delta=delta,
        quantity=quantity_of(loss),
        family=RANDOM_NETWORK,
        single_draw=True,
        c=c,
        without_c="betting",
        prior_weight=ratio_down(1, len(posterior._grid)),
    )
    posterior._network.require_unchanged()
    network.require_unchanged()
    return model, Argued(argument, model_hash(network), {"draw": seed})


def argue_fixed(
    network: Network, sample: BoundRows, delta: float, loss: Loss, family: Family
) -> Argued:
    """The hold-out bound of a model that owes nothing to the sample."""
    summarise = Summariser([type(network.module).__name__], whole_counts=True)
    require_independent(network, sample, loss)
    summary = sample.total(lambda _, batch: summarise(fixed_losses(network, batch, loss)))
    network.require_unchanged()
    return Argued(argue_holdout(summary, delta, quantity_of(loss), family), model_hash(network), {})


def argue_random_prior(
    prior: Posterior, plan: SamplingPlan, sample: BoundRows, delta: float, loss: Loss
) -> Argued:
    """The hold-out bound of random weights that, like the `plan`, owe nothing to the sample."""
    network, weights, seed = prior._network, prior._checked(), fresh_seed()
    summary = one_draw_each(network, weights, plan, sample, loss, seed)
    network.require_unchanged()
    argument = argue_holdout(summary, delta, quantity_of(loss), Family("random-prior-network"))
    return Argued(argument, model_hash(network, weights), {"draws of the prior": seed})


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


def require_independent(network: Network, sample: BoundRows, loss: Loss) -> None:
    with torch.no_grad():
        independence.require_independent(
            network, {}, loss, sample.probe(network).to(network.device)
        )


def fixed_losses(network: Network, batch: Batch, loss: Loss) -> LossBlock:
    batch = batch.to(network.device)
    outputs = network.run(batch, {})
    return on_grid(loss, independence.checked_losses(network, {}, loss, batch, outputs))
