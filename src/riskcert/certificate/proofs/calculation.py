"""Evidence for a bound calculated from statistics that the user supplied."""

from typing import ClassVar, Literal, get_args

from riskcert.certificate.proofs.selection import ZERO_ONE_PREMISE
from riskcert.certificate.records import Count, NonNegative, Positive, Proof

CalculatedBound = Literal[
    "exact", "chernoff", "hoeffding", "catoni", "kl", "mcallester", "quadratic", "thiemann"
]
TailBound = Literal["sub-gaussian", "sub-gamma", "second-moment"]

_SUPPLIED = "n, the empirical risk and the KL are right, for a prior fixed before the data."
_TAILS = {
    "sub-gaussian": "is sub-Gaussian below its mean with variance proxy {0!r}",
    "sub-gamma": "is sub-gamma below its mean with variance {0!r} and scale {1!r}",
    "second-moment": "is never negative and has a mean square of at most {0!r}",
}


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

    def premises(self, unit: str) -> tuple[str, ...]:
        loss = "The loss lies between 0 and 1." if self.errors is None else ZERO_ONE_PREMISE
        if self.bound in ("exact", "chernoff"):
            return (_SUPPLIED, "The KL is ln(1/weight) of one model in that prior.", loss)
        return (_SUPPLIED, loss)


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

    def premises(self, unit: str) -> tuple[str, ...]:
        tail = _TAILS[self.bound].format(self.variance, self.tail_scale)
        return (_SUPPLIED, f"It is known beforehand that each model's loss {tail}.")
