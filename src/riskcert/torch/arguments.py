"""From a network and its rows to an argument: for a posterior, one draw of it, or a fixed model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor, nn

from riskcert import bounds
from riskcert.bounds.disintegrated import gaussian_log_ratio
from riskcert.bounds.rounding import ratio_down, share_of, total_up
from riskcert.certificate.document import Certificate
from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.statement import Statement
from riskcert.chance import fresh_seed, keyed_seed
from riskcert.evidence.differences import PairedLosses
from riskcert.evidence.predictions import is_dealt
from riskcert.evidence.rows.groups import groups_premise
from riskcert.evidence.rows.splitting import seed_of_deals
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.rules.metrics import MetricEvent
from riskcert.rules.posterior import argue_posterior, sampling_share
from riskcert.rules.selection.holdout import argue_holdout
from riskcert.torch.data.rows import DatasetRows
from riskcert.torch.devices import as_array
from riskcert.torch.losses import Loss, chosen, quantity_of
from riskcert.torch.model.gaussian import Stream, Weights
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.network import Network
from riskcert.torch.model.watcher import InexactUse
from riskcert.torch.posterior import Posterior
from riskcert.torch.sampling.bound_rows import BoundRows
from riskcert.torch.sampling.estimates import estimate, one_draw_each
from riskcert.torch.scoring import Asked, scored

RANDOM_NETWORK = Family("random-network")


@dataclass(frozen=True)
class Argued:
    """An argument, the hash of its network, the seeds of its draws, and what else was found."""

    argument: Argument
    model_hash: str
    seeds: Mapping[str, int]
    premises: Sequence[Premise] = ()

    @property
    def upper(self) -> float:
        return self.argument.claims[0].upper

    def shown(self) -> str:
        return Statement(self.argument.claims[0], self.argument.proof.about()).guaranteed()


def issue_for(
    network: Network,
    argued: Sequence[Argued],
    budget: Budget,
    sample: BoundRows,
    premises: Iterable[Premise] = (),
) -> Certificate:
    """The first of `argued` is about the `network` that is handed back."""
    findings, first = sample.findings, argued[0]
    findings.record_attempts(budget.attempts)
    if network.quantises_batches:
        findings.record("one-row-at-a-time")
    if groups := len(np.unique(sample.keys.identities)):
        mean = first.argument.proof.about().mean
        findings.record(groups_premise(mean.weighing), unit=mean.unit, rows=sample.n, groups=groups)
    return issue(
        [each.argument for each in argued],
        budget,
        premises=[*findings.premises, *premises, *first.premises],
        warnings=findings.warnings,
        data_hash=sample.data_hash,
        model_hash=first.model_hash,
        seeds=findings.seeds | {name: seed for a in argued for name, seed in a.seeds.items()},
    )


def width_premises(posterior: Posterior, *, tuned: bool = False) -> list[Premise]:
    """How the prior's widths were fixed. With `tuned`, sigma was chosen on the prior's rows."""
    grid, scales = posterior._grid, posterior._scales
    if len(grid) == 1:
        sigma = premise("sigma-apart" if tuned else "sigma-first", sigma=grid[0])
    else:
        sigma = premise("sigmas-first", count=len(grid), least=grid[0], most=grid[-1])
    if not scales:
        return [sigma]
    return [sigma, premise("scales-first", least=min(scales), most=max(scales))]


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
    rows = sample.keys.sha256(), np.flatnonzero(sample.against).tolist()
    sample.ranks.require_same(posterior=(frozen, network.outputs), rows=rows, settings=settings)
    # Whether a watched pass is stopped may depend on its draws, so a restart is a second try.
    # The theorem's share must not depend on the path that the data led to, so its share is
    # always set aside. It is larger than the share for sampling, which is what a restart spends.
    spent, restart = share_of(delta, 9, 10), share_of(delta, 1, 10)
    risk, seed = estimate(network, [weights], sample, loss, draws, sampling_share(spent))
    argument = _by_theorem(posterior, risk, kl_between(weights, None), sample.n, spent, loss, c)
    at_cap = _means_at_cap(network, weights, sample, loss)
    return Argued(argument.forfeiting("restart", restart), frozen, {"draws": seed}, at_cap)


def argue_draw(
    posterior: Posterior, sample: BoundRows, delta: float, loss: Loss, c: float | None
) -> tuple[nn.Module, Argued]:
    seed, weights = fresh_seed(), posterior._checked()
    key = keyed_seed(seed, "draw", sample.keys.sha256(), model_hash(posterior._network, weights))
    values, log_ratio = _one_draw(weights, Stream(key))
    model = posterior._with_weights(values)
    # What is scored is the very model that is handed back.
    network = Network(model)
    found = scored(network, sample, loss)
    argument = _by_theorem(posterior, found.mean(), log_ratio, sample.n, delta, loss, c)
    return model, Argued(argument, model_hash(network), {"draw": seed}, found.at_cap())


def argue_fixed(
    network: Network, sample: BoundRows, delta: float, asked: Asked, family: Family, seed: int = 0
) -> list[Argued]:
    """Hold-out bounds with equal shares of `delta`, for a model that owes the sample nothing."""
    quantities, seeds = asked.quantities(network, sample), {}
    if any(map(is_dealt, quantities)):
        seed = seeds["deal"] = seed_of_deals(sample.keys, seed, sample.findings)
    found = scored(network, sample, chosen(asked.loss, network.outputs), quantities)
    names, share = [type(network.module).__name__], share_of(delta, 1, len(quantities))
    frozen, argued = model_hash(network), []
    for each in quantities:
        given = names, found.cases(each, share, seed), [found.outputs], share
        event = MetricEvent(each, *given, two_sided=asked.two_sided, losses=found.losses_for(each))
        argued.append(Argued(event.argue(0, family), frozen, seeds, found.at_cap()))
    return argued


def argue_random_prior(
    prior: Posterior, tuning: DatasetRows, sample: BoundRows, delta: float, loss: Loss
) -> Argued | None:
    """The hold-out bound of random weights that owe the sample nothing, if it can be had."""
    network, weights, seed = prior._network, prior._checked(), fresh_seed()
    try:
        summary = one_draw_each(network, weights, tuning, sample, loss, seed)
    except InexactUse:
        # Whether the fast path is stopped may depend on its draws, so there is no second try.
        return None
    network.require_unchanged()
    argument = argue_holdout(summary, delta, quantity_of(loss), Family("random-prior-network"))
    at_cap = _means_at_cap(network, weights, sample, loss)
    return Argued(argument, model_hash(network, weights), {"draws of the prior": seed}, at_cap)


def kl_between(weights: Weights, earlier: Weights | None) -> float:
    """KL from the prior, or from an earlier posterior on it, in float64 and rounded up."""
    terms = [
        bounds.kl_gaussian(
            mean=as_array(each.shift),
            sigma=as_array(each.spread),
            prior_mean=as_array(earlier[name].shift) if earlier else 0.0,
            prior_sigma=as_array(earlier[name].spread) if earlier else 1.0,
        )
        for name, each in weights.items()
    ]
    return total_up(np.array(terms), 0)


def _by_theorem(
    posterior: Posterior,
    risk: float | PairedLosses,
    divergence: float,
    n: int,
    delta: float,
    loss: Loss,
    c: float | None,
) -> Argument:
    """A `risk` that was counted, and not sampled, is that of a single draw."""
    posterior._network.require_unchanged()
    return argue_posterior(
        risk=risk,
        divergence=divergence,
        n=n,
        delta=delta,
        quantity=quantity_of(loss),
        family=RANDOM_NETWORK,
        single_draw=not isinstance(risk, PairedLosses),
        c=c,
        without_c="betting",
        prior_weight=ratio_down(1, len(posterior._grid)),
    )


def _means_at_cap(
    network: Network, weights: Weights, sample: BoundRows, loss: Loss
) -> list[Premise]:
    if loss._kind != "clipped":
        return []
    means = {name: each.mean for name, each in weights.items()}
    return scored(network, sample, loss, weights=means).at_cap("draws-at-cap")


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
