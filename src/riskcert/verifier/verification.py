"""Verifying a whole certificate: its form, its ledger, each proof and, if given, the data."""

import os
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import msgspec
from flint import ctx

from riskcert.certificate.document import MIRRORED, Certificate
from riskcert.certificate.loading import load, parse
from riskcert.certificate.records import Assumption, premises_of
from riskcert.errors import InputError
from riskcert.evidence.table import LossTable
from riskcert.verifier.arithmetic import PRECISION_BITS
from riskcert.verifier.claims import check_claim
from riskcert.verifier.replay import Replay, Rule, Shares, require
from riskcert.verifier.rules import calculation, comparison, posterior, recursive, selection, votes

_RULES: dict[type, Rule] = {
    rule.proof: rule
    for family in (selection, posterior, recursive, votes, comparison, calculation)
    for rule in family.RULES
}


@dataclass(frozen=True)
class Verification:
    """A certificate that holds, with what was recomputed and what was only declared."""

    certificate: Certificate
    recomputed: tuple[str, ...]
    declared: tuple[str, ...]


def verify(path: str | os.PathLike[str] | Certificate, *, data: Any = None) -> Verification:
    """Replay a certificate, or the file that holds one, in ball arithmetic.

    With `data` (the table that it was issued for, as files, an array or a frame), its statistics
    and hash are recomputed too.

    Raises:
        VerificationError: A bound is too low, the ledger is overspent or the data differ.
        InputError: The file is damaged, names an unknown rule or has a newer format.
    """
    # An object takes the same road as a file, because only decoding checks the fields' ranges.
    certificate = (
        parse(msgspec.json.encode(path), "The certificate")
        if isinstance(path, Certificate)
        else load(path)
    )
    _check_frame(certificate)
    with ctx.workprec(PRECISION_BITS):
        replays = [_replay(certificate, index) for index in range(len(certificate.proofs))]

    recomputed = ["the ledger, whose shares add up to at most δ"]
    recomputed += (text for replay in replays for text in replay.recomputed)
    declared = [text for replay in replays for text in replay.statistics]
    if data is not None:
        _recount(certificate, data)
        recomputed += (f"{text}, from the data" for text in [*declared, "the hash"])
        declared = []
    declared += (item.text for item in certificate.assumptions if item.status == "declared")
    return Verification(
        certificate, tuple(dict.fromkeys(recomputed)), tuple(dict.fromkeys(declared))
    )


def _check_frame(certificate: Certificate) -> None:
    spent = sum(Fraction(entry.delta) for entry in certificate.ledger)
    require(
        spent <= Fraction(certificate.delta),
        f"the ledger is overspent: its shares add up to {float(spent)!r}, "
        f"more than δ = {certificate.delta!r}",
    )
    for name in MIRRORED:
        top, first = getattr(certificate, name), getattr(certificate.claims[0], name)
        require(top == first, f"{name} is {top!r} at the top, but {first!r} in the first claim")
    require(
        all(claim.proof < len(certificate.proofs) for claim in certificate.claims),
        "a claim has no proof",
    )


def _replay(certificate: Certificate, index: int) -> Replay:
    proof = certificate.proofs[index]
    shares = Shares(entry for entry in certificate.ledger if entry.proof == index)
    replay = _RULES[type(proof)].replay(proof, shares)
    claims = [(at, claim) for at, claim in enumerate(certificate.claims, 1) if claim.proof == index]
    require(len(claims) == len(replay.statements), "the claims do not match their proof in number")
    require(len({claim.scale for _, claim in claims}) <= 1, "claims of one proof differ in range")
    for (number, claim), statement in zip(claims, replay.statements, strict=True):
        check_claim(claim, statement, f"claim {number}")
        # Estimators and networks describe themselves; a table's claims have one right wording.
        require(
            certificate.reading is None
            or (claim.predictor, claim.subject) == (statement.table_predictor, statement.subject),
            f"claim {number} does not describe the predictor that its proof is about",
        )
    for unit in {claim.unit for _, claim in claims}:
        for premise in premises_of(proof, unit):
            require(
                Assumption("declared", premise) in certificate.assumptions,
                f"its proof needs an assumption that it does not declare: {premise.rstrip('.')}",
            )
    return replay


def _recount(certificate: Certificate, data: Any) -> None:
    from riskcert.readers.opening import open_table

    recounts = [_RULES[type(proof)].recount for proof in certificate.proofs]
    if certificate.reading is None or None in recounts:
        raise InputError(
            "This certificate was not issued for a table, so there is no table to check it "
            "against. Verify it without the data."
        )
    table = data if isinstance(data, LossTable) else open_table(data, certificate.reading)
    require(
        all((claim.scale, claim.unit) == (table.scale, table.unit) for claim in certificate.claims),
        "the data have another range, direction or unit than the certificate states",
    )
    for proof, recount in zip(certificate.proofs, filter(None, recounts), strict=True):
        require(
            recount(proof, table) == certificate.data_hash,
            "the data's hash is not the one that the certificate records",
        )
