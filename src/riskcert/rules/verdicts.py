"""Three verdicts at one δ, by partitioning the values that a candidate's true figure may have.

Values beyond the limit t are tested from one side at δ, so a gate passes exactly when the
one-sided bound U(δ) does. Values within it are tested from both sides at δ/2. What is left is one
confidence set:

    met         U(δ) ≤ t       R ≤ min(t, U(δ/2))
    missed      L(δ/2) > t     t < R ≤ U(δ)
    undecided   otherwise      R ≤ U(δ)

Where R is the worst of J components, each has L(δ/(2J)). Every listed candidate is treated so, at
its own part of δ, since whom the gate reads may follow the results. It needs one fixed R for each
candidate and one limit, so it is not for mixtures.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from riskcert.bounds.rounding import float_down, float_up
from riskcert.certificate.document import MIRRORED, Certificate, headline
from riskcert.certificate.gate import Limit, Miss, Retest
from riskcert.certificate.ledger import assumptions_of
from riskcert.certificate.premises import Premise
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.worst import ProtocolProof, result_range
from riskcert.certificate.records import ROOM, Part
from riskcert.certificate.tested import Tested, shares_in, tested_in
from riskcert.rules.selection.event import Event


class Retested(NamedTuple):
    """A certificate with the claims that a limit leaves it, and all that they miss."""

    certificate: Certificate
    misses: tuple[Miss, ...] = ()
    retests: tuple[Retest, ...] | None = None


class _Trial:
    """The further bounds of one component. It keeps their evidence."""

    def __init__(self, position: int, part: Tested, event: Event, ceiling: Fraction) -> None:
        self._position, self._part, self._event = position, part, event
        quantity, requirement = event.quantity, part.requirement
        self._ceiling = requirement.ceiling(quantity) if requirement else ceiling
        self._width = result_range(quantity) if requirement else 1
        self.retests: list[Retest] = []

    def excesses(self, side: Side, delta: float, claims: Sequence[int]) -> dict[int, Fraction]:
        """By how much each claim's bound is beyond the limit, in the claim's own units."""
        names = [self._part.names[at] for at in claims]
        losses: dict[str | None, Fraction] = {None: Fraction(0)}
        if asked := [name for name in dict.fromkeys(names) if name is not None]:
            argument, span = self._event.retest(side, delta, asked), self._event.quantity.span()
            assert isinstance(argument.proof, SelectionProof)
            self.retests.append(Retest(self._position, side, dict(argument.shares), argument.proof))
            for name, figures in zip(asked, argument.figures, strict=True):
                bound = Fraction(figures.upper)
                losses[name] = span.at(bound if side == "upper" else 1 - bound)
        return {
            at: (losses[name] - self._ceiling) / self._width
            for at, name in zip(claims, names, strict=True)
        }

    def misses(self, delta: float, claims: Sequence[int]) -> Iterator[tuple[Fraction, Miss]]:
        """A lower bound cannot be beyond the limit where the sample is within it."""
        risks, names = self._part.risks, self._part.names
        suspects = [at for at in claims if risks.get(names[at], 0) > self._ceiling]
        for at, excess in self.excesses("lower", delta, suspects).items():
            if excess > 0:
                yield excess, self._part.miss(at)


def retested(certificate: Certificate, limit: Limit, events: Sequence[Event]) -> Retested:
    """`events` are those of its one proof, in order. With none, the claims stay as they are."""
    quantity, claims = headline(certificate).quantity, list(certificate.claims)
    ceiling = limit.ceiling(quantity)
    if not events or ceiling is None or ceiling >= sum(quantity.extent()):
        return Retested(certificate)
    (proof,) = certificate.proofs
    parts = enumerate(zip(tested_in(proof, claims), events, strict=True))
    trials = [_Trial(at, part, event, ceiling) for at, (part, event) in parts]
    half = Fraction(sum(Fraction(entry.delta) for entry in shares_in(certificate)), 2)
    met = [at for at, claim in enumerate(claims) if claim.upper <= ceiling]
    others = [at for at, claim in enumerate(claims) if claim.upper > ceiling]

    edge, above = float_down(ceiling), [t.excesses("upper", float_down(half), met) for t in trials]
    for at in met:
        claim, halved = claims[at], float_up(ceiling + max(each[at] for each in above))
        upper = max(claim.upper, min(halved, edge))
        room = Part(ROOM, float_down(Fraction(upper) - Fraction(claim.upper)))
        claims[at] = replace(claim, upper=upper, parts=(*claim.parts, room))

    below = float_down(half / len(trials))
    found = [each for trial in trials for each in trial.misses(below, others)]
    misses = tuple(miss for _, miss in sorted(found, key=lambda each: -each[0]))
    for at in {miss.claim for miss in misses}:
        claims[at] = replace(claims[at], lower=edge)

    # A protocol's own premise covers its limits.
    premises = certificate.premises + (Premise("limit-first"),) * (
        not isinstance(proof, ProtocolProof)
    )
    revised = replace(
        certificate,
        **{name: getattr(claims[0], name) for name in MIRRORED},
        claims=tuple(claims),
        premises=premises,
        assumptions=assumptions_of([proof], premises, certificate.attempts),
    )
    return Retested(revised, misses, tuple(each for trial in trials for each in trial.retests))
