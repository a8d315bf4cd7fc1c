"""Checks a gate: its verdict, and the claims that were made to depend on its limit.

For one candidate, let t be the limit and R the worst of J true figures. If R > t, the bound at δ
must hold. If R ≤ t, the worst figure's bound at δ/2 and all J lower bounds at δ/(2J) must. So a
claim that meets t may say only the lesser of t and the bound at δ/2, and one that misses it may say
only t from below.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from msgspec.structs import replace

from riskcert.certificate.document import Certificate
from riskcert.certificate.families import CANDIDATES
from riskcert.certificate.gate import Gate, Miss, Retest
from riskcert.certificate.premises import Premise
from riskcert.certificate.proofs.selection import Counted, Hint, Masses, SelectionProof, Weighed
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.records import ROOM, Claim
from riskcert.certificate.tested import Tested, shares_in, tested_in
from riskcert.verifier.ranges import Ruler, allowed_loss, reach
from riskcert.verifier.replay import Shares, close, require
from riskcert.verifier.rules.table import replay_proof

# The issuer's floats give a little away, so near the limit either finding may be its own.
_SLACK = Fraction(1, 10**5)
_OF_FIXED_FIGURES = ("selection", "comparison", "worst-slice", "protocol", "race")


def one_sided(certificate: Certificate) -> list[Claim]:
    """The claims as their proofs give them, before any limit."""
    if certificate.gate is None or certificate.gate.retests is None:
        return list(certificate.claims)
    return [_without_room(replace(claim, lower=None)) for claim in certificate.claims]


def _without_room(claim: Claim) -> Claim:
    if not claim.parts or claim.parts[-1].name != ROOM:
        return claim
    *parts, room = claim.parts
    require(room.value >= 0, "the room for a miss is negative")
    upper = claim.upper - room.value
    if Fraction(upper) < Fraction(claim.upper) - Fraction(room.value):
        upper = math.nextafter(upper, math.inf)
    return replace(claim, upper=upper, parts=tuple(parts))


def check_gate(certificate: Certificate) -> None:
    """Its verdict is that of the claims which it must read, once those are known to hold."""
    gate, claims = certificate.gate, certificate.claims
    proof, is_retested = certificate.proofs[claims[0].proof], gate and gate.retests is not None
    require(
        (Premise("limit-first") in certificate.premises)
        == bool(is_retested and not isinstance(proof, ProtocolProof)),
        "its claims and its assumptions disagree on whether the limit came first",
    )
    if gate is None:
        return
    if isinstance(proof, ProtocolProof):
        require(proof.parsed.block_on in (None, gate.block_on), "its protocol blocks otherwise")
    require(
        certificate.history is None or gate.block_on == "unproven",
        "its history shows only passed or not, so its gate cannot block on a regression alone",
    )
    require(
        proof.about().layer(OnSlice) is None,
        "its gate reads a single slice, where a gate on slices certifies the worst of them",
    )
    allowed = allowed_loss(proof.about(), gate.max_risk, gate.min_score)
    if gate.retests is not None:
        misses = _check_retests(certificate, gate.retests, allowed)
    else:
        misses = {
            Miss(at, claim.predictor.name)
            for at, claim in enumerate(claims)
            if claim.lower is not None and claim.lower > allowed
        }
        require(
            gate.block_on == "unproven" or gate.passed or certificate.lower is not None,
            "its gate blocks only on a miss, and has no evidence that could show one",
        )
    read, missing = _read_by(gate, certificate), {miss.claim for miss in misses}
    is_met, is_missed = all(claims[at].upper <= allowed for at in read), bool(missing & {*read})
    if gate.require == "best" or isinstance(proof, ProtocolProof):
        read = [at for at, claim in enumerate(claims) if claim.proof == claims[0].proof]
        is_missed = missing >= {*read}
    verdict = "met" if is_met else "missed" if is_missed else "undecided"
    require(
        (gate.passed, gate.verdict) == (is_met, verdict),
        "its gate does not have the outcome that its claims give",
    )
    due = {miss for miss in misses if miss.claim in read and verdict == "missed"}
    require(
        {*gate.missed} == due and len(gate.missed) == len(due),
        "its gate does not name what its evidence shows to be missed",
    )


def _read_by(gate: Gate, certificate: Certificate) -> list[int]:
    first = certificate.claims[0]
    named = {
        claim.predictor.name: at
        for at, claim in enumerate(certificate.claims)
        if claim.proof == first.proof and claim.predictor.name is not None
    }
    if gate.require == "all":
        leaves = certificate.proofs[first.proof].leaves()
        counts = {leaf.candidate_count for leaf in leaves if isinstance(leaf, SelectionProof)}
        require(counts == {len(named)}, "its gate does not read all the candidates")
        return list(named.values())
    if gate.require in ((), "best"):
        return [0]
    for name in gate.require:
        require(name in named, f"its gate is wrong: it has no claim for {name!r}")
    return [named[name] for name in gate.require]


def _check_retests(
    certificate: Certificate, retests: Sequence[Retest], allowed: Fraction
) -> set[Miss]:
    """Holds each claim against its further bounds, and gives all that they miss."""
    claims, parts = certificate.claims, _tested(certificate)
    half = Fraction(sum(Fraction(entry.delta) for entry in shares_in(certificate)), 2)
    met = [at for at, claim in enumerate(claims) if claim.upper <= allowed]
    unused = {(each.component, each.side): each for each in retests}
    require(len(unused) == len(retests), "its gate repeats a bound")
    above: dict[int, list[Fraction]] = {at: [] for at in met}
    below: dict[Miss, Fraction] = {}
    for position, part in enumerate(parts):
        quantity, own = part.evidence.quantity, part.requirement
        limit = allowed_loss(quantity, own.max_risk, own.min_score) if own else allowed
        width = reach(quantity.mean).width if own else 1
        for at, loss in _losses(part, met, unused.pop((position, "upper"), None), half).items():
            above[at].append(allowed + (loss - limit) / width)
        suspects = [
            at
            for at, name in enumerate(part.names)
            if at not in above and part.risks.get(name, 0) > limit
        ]
        retest = unused.pop((position, "lower"), None)
        for at, loss in _losses(part, suspects, retest, half / len(parts)).items():
            below[part.miss(at)] = (loss - limit) / Ruler(quantity).size
    require(not unused, "its gate has a bound that no claim uses")

    edge, size = float(allowed), Ruler(certificate.proofs[0].about()).size
    edge = edge if edge <= allowed else math.nextafter(edge, -math.inf)
    for at, (claim, plain) in enumerate(zip(claims, one_sided(certificate), strict=True)):
        least = min(Fraction(edge), max(above.get(at, [Fraction(edge)])))
        require(
            (len(claim.parts) > len(plain.parts)) == (at in above)
            and least <= claim.upper <= max(least, Fraction(plain.upper)) + size * _SLACK,
            f"claim {at + 1} gives the upper bound {claim.upper!r}, which is not what its limit "
            "and its bound at δ/2 leave",
        )
        furthest = max((gap for miss, gap in below.items() if miss.claim == at), default=-1)
        require(
            furthest <= _SLACK if claim.lower is None else claim.lower == edge and furthest > 0,
            f"claim {at + 1} and its lower bounds disagree on whether it misses the limit",
        )
    assert certificate.gate is not None
    named = {*certificate.gate.missed}
    misses = {miss for miss, gap in below.items() if gap > (0 if miss in named else _SLACK)}
    require(
        all(claims[miss.claim].lower is not None for miss in misses),
        "its gate names a miss that its claim does not make",
    )
    return misses


def _tested(certificate: Certificate) -> list[Tested]:
    """The components, once each claim is known to be about one fixed figure."""
    proof, *others = certificate.proofs
    require(
        not others
        and proof.__struct_config__.tag in _OF_FIXED_FIGURES
        and not (isinstance(proof, ProtocolProof) and proof.parsed.mixes)
        and all(
            isinstance(leaf, SelectionProof)
            and leaf.family == CANDIDATES
            and not (leaf.two_sided or leaf.anytime)
            and all(len(each.members) == 1 for each in leaf.posteriors)
            for leaf in proof.leaves()
        ),
        "only one-sided claims about single candidates may depend on a limit",
    )
    return tested_in(proof, certificate.claims)


def _losses(
    part: Tested, claims: Sequence[int], retest: Retest | None, delta: Fraction
) -> dict[int, Fraction]:
    """The bound of a retest at `delta` for each of these claims. A baseline's own is 0."""
    found: dict[str | None, Fraction] = {None: Fraction(0)}
    if retest is not None:
        proof, ruler = retest.evidence, Ruler(part.evidence.quantity)
        spent = sum(map(Fraction, retest.shares.values()))
        require(
            spent <= delta
            and close(float(spent), delta)
            and all(map(proof.purpose, retest.shares)),
            "a bound of its gate does not have the half of δ that is planned for it",
        )
        _check_same_question(retest, part.evidence)
        replayed = replay_proof(proof, Shares(retest.shares)).proved
        weighing = proof.quantity.mean.weighing
        for posterior, proved in zip(proof.posteriors, replayed, strict=True):
            require(
                len(posterior.members) == 1 and proved.upper.is_finite(),
                "a bound of its gate cannot be recomputed",
            )
            name, is_upper = proof.candidates[posterior.members[0]].name, retest.side == "upper"
            loss = ruler.top(proved.upper) if is_upper else ruler.bottom(1 - proved.upper)
            require(
                is_upper
                or bool(weighing and weighing.ratios)  # whose mean on the sample need not be 1
                or ruler.bottom(1 - proved.empirical_risk)
                <= part.risks.get(name, 0) + ruler.size * _SLACK,
                f"the two summaries of {name!r} contradict each other",
            )
            found[name] = loss
    require(
        found.keys() == {None, *(part.names[at] for at in claims)},
        "its gate does not have the bounds that its claims need",
    )
    return {at: found[part.names[at]] for at in claims}


def _check_same_question(retest: Retest, first: SelectionProof) -> None:
    """Only what follows from δ, and who is listed, may differ."""

    def question(proof: SelectionProof) -> SelectionProof:
        planned = proof.parameters if proof.own_lambda else ()
        return replace(
            proof, parameters=planned, weights=(), tiers=(), candidates=(), posteriors=()
        )

    def counts(column: Masses | Counted) -> Masses | Counted | Weighed:
        if isinstance(column, Counted) and column.weighed:  # its plain losses follow from δ
            return replace(column.weighed, fill=0, without_kl=None)
        if isinstance(column, Counted):
            return replace(column, hint=Hint(), hint_without_kl=Hint())
        return column

    listed = {each.name: each for each in first.candidates}
    require(
        question(retest.evidence) == question(first)
        and all(
            each.name in listed
            and each.prior == listed[each.name].prior
            and (retest.side == "lower" or counts(each.losses) == counts(listed[each.name].losses))
            for each in retest.evidence.candidates
        ),
        "a bound of its gate has another question, prior or sample than its claim",
    )
