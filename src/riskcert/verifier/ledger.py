"""Checks the ledger: it stays within δ, says what it pays for, and splits δ as was planned.

A split that followed the results would be another chance to be wrong, so each one is fixed. Those
between proofs are here, and each rule checks those within its own.
"""

from collections import Counter, defaultdict
from fractions import Fraction

from riskcert.certificate.document import Certificate
from riskcert.certificate.ledger import purpose_of
from riskcert.certificate.proofs.base import Proof
from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.certificate.proofs.transfer import TransferProof
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.quantities import OnClass
from riskcert.migrations.certificates import habits_of
from riskcert.verifier.replay import Shares, close, require

_UNACCOUNTED = Fraction(1, 10**9)

# Predictors that compete to be shipped, by family or by the key of the share that the loser paid.
_RIVALS = {
    "uniform-vote": "uniform",
    "learnt-vote": "learnt",
    "linear-centre": "centre",
    "linear": "gibbs",
    "prior-network": "hold-out",
    "random-prior-network": "hold-out",
    "random-network": "posterior",
}
_PAID_BY_LOSERS = {*_RIVALS.values(), "draw"}
_CONTESTS = (
    {"uniform": 80, "learnt": 20},
    {"centre": 80, "gibbs": 15, "draw": 5},
    {"centre": 80, "gibbs": 20},
    {"gibbs": 50, "draw": 50},
    {"hold-out": 90, "posterior": 10},
    *({alone: 100} for alone in ("gibbs", "hold-out", "posterior")),
)
"""Each rival's percentage of δ."""


def shares_of(certificate: Certificate) -> list[Shares]:
    """Each proof's shares, once the ledger is known to stay within δ."""
    delta, attempts = Fraction(certificate.delta), certificate.attempts
    total = sum(Fraction(entry.delta) for entry in certificate.ledger)
    require(
        total <= delta,
        f"the ledger is overspent: its shares add up to {float(total)!r}, "
        f"more than δ = {certificate.delta!r}",
    )
    spent = sum(Fraction(entry.delta) for entry in certificate.ledger if entry.key != "attempts")
    require(
        spent <= _of_attempt(certificate) * (1 + _UNACCOUNTED),
        "the ledger spends more than its history leaves of δ"
        if certificate.history
        else f"the ledger spends more than the δ/{attempts} that one of {attempts} attempts may",
    )
    by_proof: dict[int | None, dict[str, float]] = {
        at: {} for at in (None, *range(len(certificate.proofs)))
    }
    for entry in certificate.ledger:
        require(entry.proof in by_proof, f"the share {entry.key!r} has no proof")
        shares = by_proof[entry.proof]
        require(entry.key not in shares, f"the ledger repeats the share {entry.key!r}")
        shares[entry.key] = entry.delta
    return [Shares(by_proof[at]) for at in range(len(certificate.proofs))]


def _of_attempt(certificate: Certificate) -> Fraction:
    """δ/attempts, times the chance of each earlier verdict given those before it.

    After t verdicts of which k were like it, that chance is (k + ½)/(t + 1).
    """
    history, share = certificate.history, Fraction(certificate.delta) / certificate.attempts
    require(
        [each for each in certificate.premises if each.code == "history-kept"]
        == ([history.premise()] if history else []),
        "its history and its assumptions disagree",
    )
    if history is None:
        return share
    require(
        len(history.outcomes) < certificate.attempts
        and [type(each) for each in certificate.proofs] == [ProtocolProof],
        "its history is not within the attempts of a protocol",
    )
    seen: Counter[bool] = Counter()
    for passed in history.outcomes:
        share *= Fraction(2 * seen[passed] + 1, 2 * seen.total() + 2)
        seen[passed] += 1
    return share


def check_ledger_words(certificate: Certificate) -> None:
    habits = habits_of(certificate)
    for entry in certificate.ledger:
        proof = None if entry.proof is None else certificate.proofs[entry.proof]
        require(
            habits.reworded(entry.purpose) == purpose_of(entry.key, proof, certificate.attempts),
            f"the share {entry.key!r} is not for what the ledger says",
        )
    total = sum(Fraction(entry.delta) for entry in certificate.ledger)
    require(
        habits.fewer_records or total >= Fraction(certificate.delta) * (1 - _UNACCOUNTED),
        "the ledger does not account for all of δ",
    )


def check_split(certificate: Certificate) -> None:
    """Rivals have fixed parts. Kinds of question share equally, and so do the questions of one."""
    proofs, whole = certificate.proofs, float(_of_attempt(certificate))
    rivals = list(map(_rival, proofs))
    of_proof: dict[int, float] = defaultdict(float)
    of_rival: dict[str, float] = defaultdict(float)
    for entry in (each for each in certificate.ledger if each.key != "attempts"):
        require(entry.proof is not None, "a part of δ that was planned is not spent")
        at = entry.proof or 0
        if entry.key in _PAID_BY_LOSERS:
            of_rival[entry.key] += entry.delta
        else:
            of_proof[at] += entry.delta
            of_rival[rivals[at]] += entry.delta
    plan = next((each for each in ({"": 100}, *_CONTESTS) if each.keys() == of_rival.keys()), {})

    kinds = [
        (rival, "classes" if isinstance(proof.about(), OnClass) else at)
        for at, (rival, proof) in enumerate(zip(rivals, proofs, strict=True))
    ]
    questions = Counter(kinds)
    kinds_of = Counter(rival for rival, _ in questions)
    require(
        bool(plan)
        and all(close(of_rival[rival], whole * percent / 100) for rival, percent in plan.items())
        and all(
            close(of_proof[at] * kinds_of[kind[0]] * questions[kind], of_rival[kind[0]])
            for at, kind in enumerate(kinds)
        ),
        "its claims do not have the equal or fixed shares of δ that are planned for them",
    )


def _rival(proof: Proof) -> str:
    """Its name in a contest, or "" if it is in none."""
    leaf = proof.leaves()[0]
    if isinstance(proof, TransferProof):  # the contest was in the certificate that it carries over
        return ""
    if leaf.family.code == "linear" and isinstance(leaf, PosteriorProof) and leaf.single_draw:
        return "draw"
    return _RIVALS.get(leaf.family.code, "")
