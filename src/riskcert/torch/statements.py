"""What every network certificate says beside its bound."""

from collections.abc import Iterable, Mapping

from riskcert.certificate.document import Certificate
from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise, premise
from riskcert.evidence.rows.attempts import count_attempt
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.torch.data.identity import RowIds
from riskcert.torch.data.overlap import origin
from riskcert.torch.model.network import Network
from riskcert.torch.sampling.bound_rows import BoundRows

RANDOM_NETWORK = Family("random-network")


def issue_for(
    network: Network,
    argument: Argument,
    budget: Budget,
    *,
    sample: BoundRows,
    seen: RowIds,
    model_hash: str,
    premises: Iterable[Premise] = (),
    seeds: Mapping[str, int] | None = None,
) -> Certificate:
    network.require_unchanged()
    rows, findings = sample.ids, sample.findings
    # Another split of the same sample is another attempt on it.
    hashes = {rows.sha256(), (rows | seen).sha256()}
    outcome = model_hash, argument.claims[0].loss, tuple((seeds or {}).items())
    count_attempt(hashes, outcome, budget.attempts, findings)
    return issue(
        [argument],
        budget,
        premises=[*origin(rows, seen), *premises, *findings.premises],
        warnings=findings.warnings,
        data_hash=f"tensor-rows-v1:{rows.sha256()}",
        model_hash=f"weights-v1:{model_hash}",
        seeds=seeds,
    )


def sigma_premise(grid: tuple[float, ...]) -> Premise:
    if len(grid) == 1:
        return premise("sigma-first", sigma=grid[0])
    return premise("sigmas-first", count=len(grid), least=grid[0], most=grid[-1])
