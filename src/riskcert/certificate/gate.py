"""A limit on the risk or the score, and the one exact comparison of claims with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Literal

from riskcert.certificate.quantities import OnSlice, Quantity
from riskcert.certificate.records import Record
from riskcert.certificate.statement import Statement
from riskcert.errors import InputError, refusal
from riskcert.messages import listed

Required = tuple[str, ...] | Literal["all", "best"]


class Gate(Record, frozen=True, kw_only=True):
    """Whether the claims meet a limit: a loss of at most `max_risk` or a score of `min_score`.

    It reads the claims of the candidates in `require`, or those of "all". Otherwise it reads the
    first claim, which is that of the "best" candidate or of the only predictor that was asked for.
    """

    passed: bool
    max_risk: float | None = None
    min_score: float | None = None
    require: Required = ()


@dataclass(frozen=True)
class Limit:
    """A loss of at most `max_risk`, or a score of at least `min_score`, or no limit."""

    max_risk: float | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        if self.max_risk is not None and self.min_score is not None:
            raise refusal("Give {max_risk=} or {min_score=}, not both.")
        for limit in (self.max_risk, self.min_score):
            if limit is not None and not (isinstance(limit, Real) and math.isfinite(limit)):
                raise InputError(f"The limit is {limit!r}. Give a finite number.")

    @property
    def is_set(self) -> bool:
        return self.max_risk is not None or self.min_score is not None

    def ceiling(self, quantity: Quantity) -> Fraction | None:
        """The greatest loss that meets the limit, in a claim's units."""
        if self.min_score is None:
            return None if self.max_risk is None else Fraction(float(self.max_risk))
        if not quantity.scores:
            raise refusal("{min_score=} is for scores, and these are losses. Use {max_risk=}.")
        return Fraction(quantity.top) - Fraction(repr(float(self.min_score)))

    def is_met(self, statement: Statement) -> bool:
        return self._allows(statement, statement.claim.upper)

    def is_ruled_out(self, statement: Statement) -> bool:
        lower = statement.claim.lower
        return lower is not None and not self._allows(statement, lower)

    def _allows(self, statement: Statement, loss: float) -> bool:
        ceiling = self.ceiling(statement.quantity)
        return ceiling is None or loss <= ceiling

    def whom_meant(self, statements: Sequence[Statement]) -> Required:
        named = dict.fromkeys(of_candidates(statements), True)
        for each in gated(statements, "all"):
            named[str(each.claim.predictor.name)] &= self.is_met(each)
        return whom_meant([n for n in named if named[n]], [n for n in named if not named[n]])

    def gate(self, statements: Sequence[Statement], require: Required = ()) -> Gate | None:
        """The verdict on a certificate's statements, or None if there is no limit."""
        if not self.is_set:
            return None
        return Gate(
            passed=all(map(self.is_met, gated(statements, require))),
            max_risk=None if self.max_risk is None else float(self.max_risk),
            min_score=None if self.min_score is None else float(self.min_score),
            require=require,
        )


def whom_meant(passing: Sequence[str], failing: Sequence[str]) -> Required:
    """Whom a gate reads where there are several candidates and the user has named none."""
    if passing and failing:
        raise refusal(
            "The limit is met by {passing}, and not by {failing}. Say who must meet it: "
            "{require='NAME'}, {require='best'} or {require='all'}.",
            passing=listed(passing, 3),
            failing=listed(failing, 3),
        )
    return "all" if passing else "best"


def of_candidates(statements: Sequence[Statement]) -> dict[str, Statement]:
    """The statements about single candidates that share the first claim's proof, by name."""
    proof = statements[0].claim.proof
    return {
        name: statement
        for statement in statements
        if statement.claim.proof == proof and (name := statement.claim.predictor.name) is not None
    }


def gated(statements: Sequence[Statement], require: Required) -> list[Statement]:
    """The statements that a gate reads. Where each slice has its own, it reads every slice's."""
    read = _chosen(statements, require)
    if not isinstance(statements[0].quantity, OnSlice):
        return read
    predictors = {statement.claim.predictor for statement in read}
    return [statement for statement in statements if statement.claim.predictor in predictors]


def _chosen(statements: Sequence[Statement], require: Required) -> list[Statement]:
    if require in ((), "best"):
        return [statements[0]]
    named = of_candidates(statements)
    if absent := [name for name in ([] if require == "all" else require) if name not in named]:
        raise InputError(
            f"The certificate has no claim for {absent[0]!r}, so no gate can read one."
        )
    return list(named.values()) if require == "all" else [named[name] for name in require]
