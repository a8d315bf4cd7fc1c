"""Reads back the sentences that are printed, and holds their figures against the claims.

The issuer's code rounds those figures. Here its text is only the thing that is checked.
"""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import SHORTFALL, Gate
from riskcert.certificate.quantities import Quantity
from riskcert.certificate.records import Claim
from riskcert.certificate.statement import FINDINGS, OF_PROTOCOL
from riskcert.errors import VerificationError
from riskcert.text import printable
from riskcert.verifier.ranges import allowed_loss, perfect_score
from riskcert.verifier.replay import close, require

_FIGURE = r"(-?\d+(?:\.\d+)?)"
_OPENING = re.compile(rf"With probability at least (?:{_FIGURE}%|1 − ([\d.e-]+)), ")
_BOUNDS = re.compile(
    rf" is (?:between {_FIGURE} and {_FIGURE}|at least {_FIGURE}|at most {_FIGURE}|{_FIGURE})"
)
_SHORT_BY = re.compile(
    rf" (?:{OF_PROTOCOL['met']}"
    rf"|(?:({OF_PROTOCOL['missed']})|{OF_PROTOCOL['open']}) {_FIGURE} {OF_PROTOCOL['unit']})"
)
_MARGIN = re.compile(rf"\. {FINDINGS['within']} (-?\d+(?:\.\d+)?(?:e[-+]\d+)?)")
_WRONG = "what would be printed of {} says more than the claim does. This is a fault in riskcert"


def check_sentences(certificate: Certificate, guarantee: str, clauses: Sequence[str]) -> None:
    """`guarantee` is the headline, and there is a clause for each claim."""
    quantities = [proof.about() for proof in certificate.proofs]
    for at, (claim, clause) in enumerate(zip(certificate.claims, clauses, strict=True), 1):
        rest = _after_bounds(printable(clause), claim, quantities[claim.proof], certificate.gate)
        require(rest == "", _WRONG.format(f"claim {at}"))

    claim, gate, wrong = certificate.claims[0], certificate.gate, _WRONG.format("its headline")
    quantity, opening = quantities[claim.proof], _OPENING.match(guarantee)
    rest = opening and _after_bounds(guarantee[opening.end() :], claim, quantity, gate)
    if opening is None or rest is None:
        raise VerificationError(wrong)
    chance = 1 - Fraction(opening[1]) / 100 if opening[1] else Fraction(opening[2])
    require(chance >= Fraction(str(certificate.delta)), wrong)

    findings = {
        FINDINGS["better"]: claim.upper < 0,
        FINDINGS["worse"]: claim.lower is not None and claim.lower > 0,
    }
    require(
        all(holds or not rest.startswith(f". {words}") for words, holds in findings.items()), wrong
    )
    if margin := _MARGIN.match(rest):
        allowed = allowed_loss(quantity, gate.max_risk, gate.min_score) if gate else 0
        require(claim.upper <= allowed and close(float(margin[1]), allowed), wrong)


def _ends(
    claim: Claim, quantity: Quantity, gate: Gate | None
) -> tuple[Fraction | None, Fraction | None]:
    """An end at the last float within a gate's limit says that limit, as the user wrote it."""
    low, high = None if claim.lower is None else Fraction(claim.lower), Fraction(claim.upper)
    if gate is None or gate.retests is None:
        return low, high
    allowed = allowed_loss(quantity, gate.max_risk, gate.min_score)
    written = allowed if gate.max_risk is None else Fraction(str(gate.max_risk))
    if claim.has_room and high <= allowed < math.nextafter(claim.upper, math.inf):
        high = min(high, written)
    return None if low is None else max(low, written), high


def _after_bounds(text: str, claim: Claim, quantity: Quantity, gate: Gate | None) -> str | None:
    """What follows a clause, or None if its figures do not cover the claim's."""
    phrase = printable(quantity.phrase(claim.predictor.description))
    pattern = _SHORT_BY if claim.quantity == SHORTFALL else _BOUNDS
    if not (text.startswith(phrase) and (found := pattern.match(text, len(phrase)))):
        return None
    if pattern is _SHORT_BY:
        misses, most = found.groups()
        is_missed = claim.lower is not None and claim.lower >= 0
        covers = Fraction(most or 0) >= Fraction(claim.upper) and (is_missed or not misses)
        return text[found.end() :] if covers else None
    start, end, at_least, at_most, exactly = found.groups()
    least, most = start or at_least or exactly, end or at_most or exactly
    low, high = _ends(claim, quantity, gate)
    if (perfect := perfect_score(quantity)) is not None:
        low, high = (None if loss is None else perfect - loss for loss in (high, low))
    covers = (least is None or (low is not None and Fraction(least) <= low)) and (
        most is None or (high is not None and Fraction(most) >= high)
    )
    return text[found.end() :] if covers else None
