"""Verifying a whole certificate: its frame, each proof and, if given, the data."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from flint import ctx

from riskcert.certificate.document import Certificate, guarantee, statements
from riskcert.certificate.loading import load, parse
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.reading import Columns
from riskcert.certificate.records import Claim
from riskcert.messages import as_flag, as_message
from riskcert.migrations.certificates import habits_of
from riskcert.migrations.reissuing import reasons_to_reissue
from riskcert.verifier import frame, ledger, verdicts
from riskcert.verifier.arithmetic import PRECISION_BITS
from riskcert.verifier.claims import ClaimChecker
from riskcert.verifier.replay import Replay, Shares, require
from riskcert.verifier.rules.table import replay_proof
from riskcert.verifier.sentence import check_sentences

_ROUNDING = "the rounding of each result to the grid"


@dataclass(frozen=True)
class Verification:
    """A certificate that holds, with what was recomputed and what was only declared.

    `warnings` and `columns` are the certificate's, and those of the data if any were given.
    `reissue` has the reasons why an old certificate should be issued again. `warnings` starts with
    those.
    """

    certificate: Certificate
    recomputed: tuple[str, ...]
    declared: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    columns: Columns | None = None
    reissue: tuple[str, ...] = ()


def verify(
    path: str | os.PathLike[str] | Certificate, *, data: Any = None, model: Any = None
) -> Verification:
    """Replay a certificate in ball arithmetic, and derive its words again from its proofs.

    Args:
        path: A certificate, or the file that holds one.
        data: The table that it was issued for, as files, an array or a frame. Its statistics and
            hash are then recomputed too. With a `model`, its rows as (X, y), followed by any
            groups and then any weight.
        model: The fitted estimator or fixed network that it was issued for. It is run on `data`
            again, and its losses are counted again. For what `gibbs` returned, `data` is
            (losses, prior), then any proposal and log_prior, and the sampler is run again.

    Returns:
        The `certificate`, what was `recomputed`, what was only `declared`, and any `warnings`.
        `reissue` says why a certificate from an earlier release should be issued again, if so.

    Raises:
        VerificationError: A bound is too low, the ledger is overspent, a word does not follow from
            the proof, or the data or the model differ.
        InputError: The file is damaged, names an unknown rule or has a newer format.

    Examples:
        >>> import riskcert
        >>> losses = [1] * 40 + [0] * 160
        >>> verify(riskcert.certify(losses), data=losses).recomputed[-1]
        'the hash, from the data'
    """
    # An object takes the same road as a file, because only decoding checks the fields' ranges.
    certificate = (
        parse(path.to_json().encode(), "The certificate")
        if isinstance(path, Certificate)
        else load(path)
    )
    shares = ledger.shares_of(certificate)
    frame.check_top_level(certificate)
    claims = defaultdict(list)
    for at, claim in enumerate(verdicts.one_sided(certificate), 1):
        claims[claim.proof].append((at, claim))
    with ctx.workprec(PRECISION_BITS):
        replays = [_replay(certificate, at, own, claims[at]) for at, own in enumerate(shares)]
    ledger.check_ledger_words(certificate)
    ledger.check_split(certificate)
    frame.check_assumptions(certificate)
    frame.check_deals(certificate)
    frame.check_proofs_agree(certificate)
    names = frame.check_names(certificate)
    with ctx.workprec(PRECISION_BITS):
        verdicts.check_gate(certificate)
    clauses = [each.clause() for each in statements(certificate)]
    check_sentences(certificate, guarantee(certificate), clauses)

    recomputed = ["the ledger, whose shares add up to at most δ, and how δ is split"]
    recomputed += (text for replay in replays for text in replay.recomputed)
    recomputed += ["what each claim is about, its printed figures, and the list of assumptions"]
    recomputed += ["the gate's verdict"] * (certificate.gate is not None)
    declared = [text for replay in replays for text in replay.statistics]
    warnings, columns, doubts = certificate.warnings, certificate.columns, []
    if data is None and model is None:
        declared += ["the warnings, the columns and the checks of the rows"] * bool(
            certificate.reading
        )
    else:
        from riskcert.verifier.cells import witnessed
        from riskcert.verifier.recount import recount
        from riskcert.verifier.rerun import confirm_model

        with witnessed() as witness:
            if model is not None:
                confirmed, declared = confirm_model(certificate, data, model)
            else:
                table = recount(certificate, data)
                confirmed = [f"{text}, from the data" for text in [*declared, "the hash"]]
                # What reading the rows assumes holds even if the file leaves it out.
                of_reading = (each.worded() for each in table.premises)
                declared = [each.text for each in of_reading if each.status == "declared"]
                declared += [_ROUNDING] * (not witness.cells)  # as on another machine
                doubts = [as_message(each.text).spelled(as_flag) for each in table.doubts]
                columns = table.columns.abridged() if table.columns else columns
        recomputed += [*[_ROUNDING] * bool(witness.cells), *confirmed]
    declared += (text for replay in replays for text in replay.declared)
    declared += [*names, *habits_of(certificate).taken_on_trust]
    declared += (item.text for item in certificate.assumptions if item.status == "declared")
    reissue = reasons_to_reissue(certificate, doubted=bool(warnings or doubts))
    warnings = _once([*reissue, *warnings, *doubts])
    return Verification(certificate, _once(recomputed), _once(declared), warnings, columns, reissue)


def _once(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _replay(
    certificate: Certificate, index: int, shares: Shares, claims: list[tuple[int, Claim]]
) -> Replay:
    proof = certificate.proofs[index]
    replay = replay_proof(proof, shares)
    if isinstance(proof, ProtocolProof):
        from riskcert.verifier.rules.protocol import check_protocol

        check_protocol(certificate, proof, shares)
    require(len(claims) == len(replay.proved), "the claims do not match their proof in number")
    checker = ClaimChecker(proof.about(), habits_of(certificate))
    for (at, claim), outline, proved in zip(claims, proof.outlines(), replay.proved, strict=True):
        checker.check(claim, outline, proved, f"claim {at}")
    (at, claim), first = claims[0], replay.proved[0]
    checker.check_parts(claim, first, f"claim {at}")
    return replay
