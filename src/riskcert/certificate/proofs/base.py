"""What every proof can say about its claims, apart from their figures."""

from dataclasses import dataclass
from typing import ClassVar

from riskcert.certificate.families import SUPPLIED, Family
from riskcert.certificate.premises import Premise
from riskcert.certificate.quantities import AnyQuantity, Mean, Quantity
from riskcert.certificate.records import Predictor, Record

NO_SUPPORT = "the posterior has mass where the prior has none"


@dataclass(frozen=True, kw_only=True)
class Outline:
    """One claim without its figures.

    `steps` names the parts that lead from the empirical risk to the bound. `kl_reason` says why
    there is no KL. `obstacle` is the rule's own reason for a vacuous bound, and `first_obstacle`
    its reason if the first step is vacuous already.
    """

    predictor: Predictor
    bound: str
    n: int
    steps: tuple[str, ...] = ("concentration", "complexity")
    kl_reason: str | None = None
    obstacle: str | None = None
    first_obstacle: str | None = None

    def why_vacuous(self, *, all_worst: bool, at_once: bool) -> str:
        if own := self.obstacle or (at_once and self.first_obstacle):
            return own
        if self.n and all_worst:
            return "every loss in the sample is the worst possible"
        return f"n = {self.n} is too small for this complexity and confidence"


class Proof(Record, frozen=True, tag_field="rule"):
    """All that the verifier needs to replay some claims, apart from their shares of δ.

    The issuer and the verifier both take every word of those claims from the methods here.
    """

    bounds: ClassVar[tuple[str, ...]] = ()
    """The names that claims resting on this rule may give as their `bound`."""

    def about(self) -> Quantity:
        """The quantity that all of its claims bound."""
        raise NotImplementedError

    def outlines(self) -> tuple[Outline, ...]:
        raise NotImplementedError

    def premises(self) -> tuple[Premise, ...]:
        """What follows from the proof's own fields, and must be listed with its claims."""
        raise NotImplementedError

    def purpose(self, key: str) -> str | None:
        """What the ledger's share `key` pays for, or None if the rule has no such share."""
        raise NotImplementedError

    def leaves(self) -> tuple["Direct", ...]:
        """The proofs in it that rest on evidence of their own."""
        raise NotImplementedError


class Direct(Proof, frozen=True, kw_only=True):
    """A proof from evidence, about one `quantity` of the models in `family`."""

    quantity: AnyQuantity = Mean()
    family: Family = SUPPLIED

    def about(self) -> Quantity:
        return self.quantity

    def premises(self) -> tuple[Premise, ...]:
        own = self.own_premises()
        return (*self.quantity.premises(), Premise("method-first"), *own, *self.family.premises())

    def own_premises(self) -> tuple[Premise, ...]:
        """What this rule needs beyond what its quantity and family do."""
        return ()

    def leaves(self) -> tuple["Direct", ...]:
        return (self,)


class Derived(Proof, frozen=True):
    """A proof made of proofs: a monotone map of one bound, or the sum or the worst of several.

    Unless a subclass says otherwise, it makes the claims of its first component and needs the
    premises of all of them, and each component has shares of its own.
    """

    derivation: ClassVar[str]
    """The step from the components, for the verifier's list of what it recomputed."""
    trusted: ClassVar[tuple[str, ...]] = ()
    """What that step takes on the issuer's word."""

    def components(self) -> tuple[Proof, ...]:
        raise NotImplementedError

    def prefix(self, position: int) -> str:
        """What stands before a component's keys in the ledger. Equal prefixes share their δ."""
        return f"{position}:" if len(self.components()) > 1 else ""

    def about(self) -> Quantity:
        return self.components()[0].about()

    def outlines(self) -> tuple[Outline, ...]:
        return self.components()[0].outlines()

    def premises(self) -> tuple[Premise, ...]:
        return tuple(needed for part in self.components() for needed in part.premises())

    def purpose(self, key: str) -> str | None:
        purposes = (
            part.purpose(key.removeprefix(prefix))
            for position, part in enumerate(self.components())
            if key.startswith(prefix := self.prefix(position))
        )
        return next(filter(None, purposes), None)

    def leaves(self) -> tuple[Direct, ...]:
        return tuple(leaf for part in self.components() for leaf in part.leaves())
