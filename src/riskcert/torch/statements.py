"""What every network certificate says beside its bound."""

from collections.abc import Iterable, Mapping

from riskcert.certificate.document import Certificate
from riskcert.certificate.records import Assumption, Predictor
from riskcert.evidence.rows.attempts import count_attempt
from riskcert.rules.assembly import Argument, checked, declared, issue
from riskcert.rules.budget import Budget
from riskcert.torch.data.identity import RowIds
from riskcert.torch.data.overlap import origin
from riskcert.torch.model.network import Network
from riskcert.torch.sampling.bound_rows import BoundRows

RANDOMISED = Predictor("randomised", "the network with weights drawn afresh for each input")
SPLIT = declared("The seed of the split was fixed in advance.")


def issue_for(
    network: Network,
    argument: Argument,
    budget: Budget,
    *,
    sample: BoundRows,
    seen: RowIds,
    model_hash: str,
    assumptions: Iterable[Assumption] = (),
    seeds: Mapping[str, int] | None = None,
) -> Certificate:
    network.require_unchanged()
    rows, findings = sample.ids, sample.findings
    # Another split of the same sample is another attempt on it.
    hashes = {rows.sha256(), (rows | seen).sha256()}
    outcome = model_hash, argument.claims[0].loss, tuple((seeds or {}).items())
    count_attempt(hashes, outcome, budget.attempts, findings)
    stated = [
        *origin(rows, seen),
        *assumptions,
        declared(
            "The architecture, the loss, any preprocessing and whatever the model reads outside "
            "its own attributes were fixed without looking at the bound's rows."
        ),
        checked(
            "Every weight, buffer and attribute that is not charged for has an unchanged hash."
        ),
        checked(
            "Each row was scored once a pass, in eval mode. On rows re-run from every batch, the "
            "output did not depend on the other rows."
        ),
        *findings.assumptions,
    ]
    return issue(
        [argument],
        budget,
        assumptions=stated,
        data_hash=f"tensor-rows-v1:{rows.sha256()}",
        model_hash=f"weights-v1:{model_hash}",
        seeds=seeds,
    )


def sigma_assumption(grid: tuple[float, ...]) -> Assumption:
    if len(grid) == 1:
        return declared(f"The prior's sigma, {grid[0]:g}, was fixed without the bound's rows.")
    return declared(
        f"The grid of {len(grid)} sigmas from {grid[0]:g} to {grid[-1]:g} was fixed without the "
        "bound's rows. The choice among them is paid for."
    )
