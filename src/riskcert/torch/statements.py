"""What every network certificate says beside its bound."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskcert.certificate.document import Certificate
from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.statement import Statement
from riskcert.evidence.rows.attempts import count_attempt
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.torch.data.identity import RowIds
from riskcert.torch.data.overlap import origin
from riskcert.torch.posterior import Posterior
from riskcert.torch.sampling.bound_rows import BoundRows

RANDOM_NETWORK = Family("random-network")


@dataclass(frozen=True)
class Argued:
    """An argument, the hash of the network that it is about, and the seeds of its draws."""

    argument: Argument
    model_hash: str
    seeds: Mapping[str, int]

    @property
    def upper(self) -> float:
        return self.argument.claims[0].upper

    def shown(self) -> str:
        return Statement(self.argument.claims[0], self.argument.proof.about()).guaranteed()


def issue_for(
    argued: Sequence[Argued],
    budget: Budget,
    *,
    sample: BoundRows,
    seen: RowIds,
    premises: Iterable[Premise] = (),
    seeds: Mapping[str, int] | None = None,
) -> Certificate:
    """The first of `argued` is about the network that is handed back."""
    rows, findings, first = sample.ids, sample.findings, argued[0]
    seeds = {**(seeds or {}), **{name: seed for a in argued for name, seed in a.seeds.items()}}
    # Another split of the same sample is another attempt on it.
    hashes = {rows.sha256(), (rows | seen).sha256()}
    asked = tuple(each.argument.proof.about() for each in argued)
    outcome = first.model_hash, asked, sample.data_hash, tuple(seeds.items())
    count_attempt(hashes, outcome, budget.attempts, findings)
    if sample.groups is not None:
        sizes = {"rows": sample.n, "groups": len(np.unique(sample.groups))}
        findings.record("groups-whole", unit=asked[0].mean.unit, **sizes)
    return issue(
        [each.argument for each in argued],
        budget,
        premises=[*origin(rows, seen), *premises, *findings.premises],
        warnings=findings.warnings,
        data_hash=sample.data_hash,
        model_hash=first.model_hash,
        seeds=seeds,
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
