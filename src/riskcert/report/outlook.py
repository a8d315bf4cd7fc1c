"""What to do next: how many examples would settle a question, and what these ones can catch.

These are estimates from the sample, and no claims.
"""

from fractions import Fraction
from typing import NamedTuple

from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Limit
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.report.gauges import Gauge, demands, in_terms_of, read_by_gate, slice_gauges
from riskcert.report.verdicts import measure_of
from riskcert.rules.projection import Prospect, growth_by_margin, growth_to_decide
from riskcert.text import printable

_MOST_WEIGHED = 20
_OFTEN = "four times in five"


class _Question(NamedTuple):
    """A figure against its limit, the words for where it is, and how each verdict may come."""

    gauge: Gauge
    where: str
    to_meet: Prospect
    to_miss: Prospect


def outlook(certificate: Certificate) -> list[str]:
    """For a gate, or for a comparison that shows neither side."""
    gate, claim = certificate.gate, read_by_gate(certificate)[0].claim
    if gate:
        is_open = gate.verdict == "undecided"
        says_reach = gate.block_on == "regression" and gate.verdict != "missed"
    else:
        is_comparison = certificate.proofs[0].about().baseline is not None
        is_open, says_reach = is_comparison and (claim.lower or 0) <= 0 <= claim.upper, False
    leaf = certificate.proofs[claim.proof].leaves()[0]
    if not (is_open or says_reach) or not isinstance(leaf, SelectionProof) or leaf.anytime:
        return []
    if claim.predictor.kind == "randomised":
        return _for_a_mixture(certificate) if gate and is_open else []
    if not (asked := _questions(certificate)):
        return []
    lines = [_to_settle(certificate, asked)] if is_open else []
    return [printable(line) for line in (*lines, *([_reach(asked)] if says_reach else []))]


def _gauges(certificate: Certificate) -> list[tuple[Gauge, str]]:
    if asked := demands(certificate):
        return [
            (gauge, f" for requirement {at}{gauge.figures.where()}")
            for at, demand in enumerate(asked, 1)
            for gauge in demand.gauges
        ]
    gate, gauges = certificate.gate, []
    for statement in read_by_gate(certificate)[: _MOST_WEIGHED if gate else 1]:
        limit = gate.limit if gate else Limit(max_risk=0)
        figures, upper = in_terms_of(limit, statement), Fraction(statement.claim.upper)
        leaf = certificate.proofs[statement.claim.proof].leaves()[0]
        gauges += slice_gauges(certificate, statement) or [Gauge(figures, limit, upper, leaf)]
    return [(gauge, gauge.figures.where()) for gauge in gauges]


def _questions(certificate: Certificate) -> list[_Question]:
    """Those nearest to their limits, or none if one has no results to go by."""
    at = read_by_gate(certificate)[0].claim.proof
    proof, delta = certificate.proofs[at], sum(e.delta for e in certificate.ledger if e.proof == at)
    count, found = len(proof.leaves()), []
    shared_by = count if isinstance(proof, ProtocolProof) and proof.parsed.mixes else 1
    nearest = sorted(_gauges(certificate), key=lambda each: each[0].room(each[0].upper))
    for gauge, where in nearest[:_MOST_WEIGHED]:
        leaf, name = gauge.evidence, gauge.figures.claim.predictor.name
        if name is None:  # a baseline that a protocol chose, whose own difference is 0
            continue
        if not (isinstance(leaf, SelectionProof) and leaf.n):
            return []
        aim = gauge.limit.ceiling(leaf.quantity) or Fraction(0)
        to_meet = Prospect.of(leaf, name, delta / shared_by / (1 + leaf.two_sided), aim)
        to_miss = Prospect.of(leaf, name, delta / (2 * count), aim).mirrored()
        found.append(_Question(gauge, where, to_meet, to_miss))
    return found


def _to_settle(certificate: Certificate, asked: list[_Question]) -> str:
    beyond = [each for each in asked if each.to_miss.gap > 0]
    if beyond:
        growth = growth_to_decide([each.to_miss for each in beyond], every=False)
        lead = max(beyond, key=lambda each: each.to_miss.chance(growth or 1))
    else:
        growth = growth_to_decide([each.to_meet for each in asked], every=True)
        lead = min(asked, key=lambda each: each.to_meet.chance(growth or 1))
    if growth is None:
        remedy = (
            "Allow more room" if certificate.gate else "Give --min-score or --max-risk a margin"
        )
        return f"The sample is too close to call{lead.where} at any realistic size. {remedy}."
    if certificate.gate:
        shown = "the limit missed" if beyond else "the limit met"
    else:
        shown = "it worse, given --two-sided" if beyond else "it better"
    figures = lead.gauge.figures
    size, units = _about(growth * figures.claim.n), figures.quantity.counted(2)
    rest = ", and the rest in proportion," * bool(lead.where and len(asked) > 1)
    return (
        f"To settle it: if this sample is typical, about {size} fresh {units}{lead.where}{rest} "
        f"would show {shown}, {_OFTEN}."
    )


def _about(size: float) -> str:
    return f"{float(f'{size:.2g}'):,.0f}"


def _for_a_mixture(certificate: Certificate) -> list[str]:
    """It has no column of results to go by, and can only be shown to meet a limit."""
    gauges = [gauge for gauge, _ in _gauges(certificate) if not gauge.is_within]
    rooms = [
        (gauge.room(gauge.figures.claim.empirical_risk), gauge.room(gauge.upper))
        for gauge in gauges
    ]
    if not rooms or min(seen for seen, _ in rooms) <= 0:
        return ["The sample itself is not within the limit, so more examples are unlikely to help."]
    growth = max(growth_by_margin(seen - bound, seen) for seen, bound in rooms)
    return [
        f"To settle it: if this sample is typical, a fresh one about {_about(growth)} times as "
        "large would show the limit met."
    ]


def _reach(asked: list[_Question]) -> str:
    """For the figure that would have to be furthest beyond its limit."""
    found = [(each, each.to_miss.reach()) for each in asked]
    for each, _ in (it for it in found if it[1] is None):
        return f"These examples are too few to catch any regression{each.where}."
    each, loss = max(found, key=lambda it: -it[0].gauge.room(it[1] or 0))
    figures = each.gauge.figures
    size = f"{measure_of(figures)} of {float(figures.in_user_terms(loss or 0)):.3g}"
    return f"These examples would block a true {size} or worse{each.where}, {_OFTEN}."
