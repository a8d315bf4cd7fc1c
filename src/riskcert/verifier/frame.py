"""Checks what stands around the claims: the top level, the ledger, the assumptions and the gate."""

from fractions import Fraction

from riskcert.certificate.document import MIRRORED, Certificate, statements
from riskcert.certificate.gate import Gate, Limit, of_candidates
from riskcert.certificate.ledger import assumptions_of, purpose_of
from riskcert.certificate.premises import RECORDED, Premise
from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.quantities import Measured, OnSlice
from riskcert.certificate.records import Assumption
from riskcert.errors import InputError, VerificationError, with_flags
from riskcert.migrations import certificate1
from riskcert.migrations.certificates import habits_of
from riskcert.verifier.replay import Shares, require

_UNACCOUNTED = Fraction(1, 10**9)


def check_top_level(certificate: Certificate) -> None:
    for name in MIRRORED:
        top, first = getattr(certificate, name), getattr(certificate.claims[0], name)
        require(top == first, f"{name} is {top!r} at the top, but {first!r} in the first claim")
    require(
        {claim.proof for claim in certificate.claims} == set(range(len(certificate.proofs))),
        "a claim has no proof, or a proof no claim",
    )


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
        attempts == 1 or spent <= delta / attempts * (1 + _UNACCOUNTED),
        f"the ledger spends more than the δ/{attempts} that one of {attempts} attempts may",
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


def check_ledger_words(certificate: Certificate) -> None:
    old = habits_of(certificate).fewer_records
    for entry in certificate.ledger:
        proof = None if entry.proof is None else certificate.proofs[entry.proof]
        require(
            (certificate1.reworded(entry.purpose) if old else entry.purpose)
            == purpose_of(entry.key, proof, certificate.attempts),
            f"the share {entry.key!r} is not for what the ledger says",
        )
    total = sum(Fraction(entry.delta) for entry in certificate.ledger)
    require(
        old or total >= Fraction(certificate.delta) * (1 - _UNACCOUNTED),
        "the ledger does not account for all of δ",
    )


def check_assumptions(certificate: Certificate) -> None:
    for recorded in certificate.premises:
        require(recorded.code in RECORDED, f"only a proof can imply the premise {recorded.code!r}")
    derived = assumptions_of(certificate.proofs, certificate.premises, certificate.attempts)
    listed = certificate.assumptions
    if habits_of(certificate).fewer_records:
        derived, listed = (
            tuple(Assumption(each.status, certificate1.reworded(each.text)) for each in assumptions)
            for assumptions in (derived, listed)
        )
    for needed in derived:
        require(
            needed in listed,
            f"its proof needs an assumption that it does not declare: {needed.text.rstrip('.')}",
        )
    for stated in listed:
        require(stated in derived, f"nothing in it supports the assumption {stated.text!r}")
    require(len(derived) == len(listed), "it lists an assumption twice")
    for recorded in certificate.premises:
        require(
            _fits(recorded, certificate),
            f"its proof contradicts the assumption {recorded.worded().text!r}",
        )
    if not habits_of(certificate).fewer_records:
        _check_runs(certificate)


def _check_runs(certificate: Certificate) -> None:
    reduced = Premise("repeats-worst") in certificate.premises
    for quantity in (leaf.quantity for proof in certificate.proofs for leaf in proof.leaves()):
        measured = quantity.layer(Measured)
        require(
            quantity.mean.worst_run
            == (reduced and not (measured and measured.results.reduces_runs)),
            "its quantity and its assumptions disagree on whether the worst run counts",
        )


def _fits(recorded: Premise, certificate: Certificate) -> bool:
    """A recorded premise that repeats something in the proofs or the ledger must agree with it."""
    leaves = [leaf for proof in certificate.proofs for leaf in proof.leaves()]
    means, values = [leaf.quantity.mean for leaf in leaves], recorded.values
    match recorded.code:
        case "attempts-kept":
            return values["attempts"] == certificate.attempts
        case "loss-range" | "loss-clipped":
            ranges = [(mean.scale.low, mean.scale.high) for mean in means if mean.scale]
            return (values["low"], values["high"]) in ranges
        case "zero-one":
            return any(mean.loss == "0-1" for mean in means)
        case "c-first" | "c-apart":
            used = (leaf.c for leaf in leaves if isinstance(leaf, PosteriorProof))
            return all(f"{c or 0:g}" == f"{values['c']:g}" for c in used)
        case "sigmas-first":
            weights = [leaf.prior_weight for leaf in leaves if isinstance(leaf, PosteriorProof)]
            return Fraction(min(weights, default=0)) * int(values["count"]) <= 1
    return True


def check_even_splits(certificate: Certificate) -> None:
    """Slices, and a mixture's components, share δ equally. Another split could follow the data."""
    proofs = certificate.proofs
    shares = {
        entry.delta
        for entry in certificate.ledger
        if entry.proof is not None
        and entry.key.endswith(("upper", "lower"))
        and (
            isinstance(proofs[entry.proof], ProtocolProof)
            or isinstance(proofs[entry.proof].about(), OnSlice)
        )
    }
    require(len(shares) <= 1, "its slices or requirements do not have equal shares of δ")


def check_threshold(certificate: Certificate) -> None:
    """A gate reads the first target alone, so the others must hold at the very same threshold."""
    proofs = certificate.proofs
    settings = {
        (proof.rows, proof.chosen and proof.chosen.threshold, entry.delta)
        for entry in certificate.ledger
        if entry.proof is not None and isinstance(proof := proofs[entry.proof], ThresholdProof)
    }
    require(len(settings) <= 1, "its targets differ in their threshold or their shares of δ")


def check_protocol(certificate: Certificate) -> None:
    """What a protocol fixes outside its proof."""
    for proof in (each for each in certificate.proofs if isinstance(each, ProtocolProof)):
        plan, gate = proof.parsed, certificate.gate
        agreements = {
            "claims": len(certificate.proofs) == 1,
            "δ": (certificate.delta, certificate.attempts) == (plan.delta, plan.attempts),
            "reading": certificate.reading == plan.reading(),
            "gate": gate is None or gate == Gate(passed=gate.passed, max_risk=0.0),
            "warnings": not (plan.options.strict and certificate.warnings),
        }
        for what, agrees in agreements.items():
            require(agrees, f"its protocol does not allow its {what}")


def check_gate(certificate: Certificate) -> None:
    if (gate := certificate.gate) is None:
        return
    said = statements(certificate)
    try:
        derived = Limit(gate.max_risk, gate.min_score).gate(said, gate.require)
    except InputError as error:
        raise VerificationError(f"its gate is wrong: {with_flags(error).rstrip('.')}") from error
    require(gate == derived, "its gate does not have the outcome that its claims give")
    if gate.require == "all":
        leaves = certificate.proofs[certificate.claims[0].proof].leaves()
        counts = {leaf.candidate_count for leaf in leaves if isinstance(leaf, SelectionProof)}
        require(counts == {len(of_candidates(said))}, "its gate does not read all the candidates")
