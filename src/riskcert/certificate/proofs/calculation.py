"""Evidence for a bound calculated from statistics that the user supplied."""

from typing import ClassVar, Literal, get_args

from riskcert.certificate.records import Count, NonNegative, Positive, Proof

CalculatedBound = Literal[
    "exact", "chernoff", "hoeffding", "catoni", "kl", "mcallester", "quadratic", "thiemann"
]
TailBound = Literal["sub-gaussian", "sub-gamma", "second-moment"]


class CalculationProof(Proof, frozen=True, kw_only=True, tag="calculation"):
    """A bound on a loss in [0, 1] from its mean and KL, which is null if infinite.

    For "exact" and "chernoff" the KL is ln(1/prior mass) of one model, and "exact" has its count
    of `errors`. `parameters` and the ledger keys are as for the selection rule.
    """

    bounds: ClassVar[tuple[str, ...]] = get_args(CalculatedBound)

    bound: CalculatedBound
    n: Count
    risk: float
    kl: NonNegative | None
    two_sided: bool
    parameters: tuple[Positive, ...] = ()
    errors: Count | None = None


class TailProof(Proof, frozen=True, kw_only=True, tag="tails"):
    """A bound on an unbounded loss whose lower tail was declared, for every model in the prior.

    ln E exp(λ (risk − loss)) ≤ λ² `variance` / (2 (1 − `tail_scale` λ)), where `tail_scale` is 0
    unless the bound is "sub-gamma". Ledger keys: "upper/0", "upper/1"... for `parameters`, the λ's.
    """

    bounds: ClassVar[tuple[str, ...]] = get_args(TailBound)

    bound: TailBound
    n: Count
    risk: float
    kl: NonNegative
    variance: Positive
    tail_scale: NonNegative
    parameters: tuple[Positive, ...]
