"""δ cannot be moved to where the results would want it, even if every bound is made to match."""

import itertools

import pytest
from msgspec.structs import replace

import riskcert
from riskcert import VerificationError
from riskcert.verifier import verdicts
from riskcert.verifier.claims import ClaimChecker
from riskcert.verifier.rules import protocol, worst
from tests.verifier.kinds import KINDS, issued

# The shares of a transfer follow from the δ of another certificate, and are listed as declared.
SPLIT = [kind for kind in KINDS if kind != "transfer"]
# Without a rival that lost, these are the certificates of other settings: mean weights, metrics.
HAVE_A_SETTING = {"linear draw", "network"}


@pytest.fixture(autouse=True)
def any_figures(monkeypatch):
    """As if each edited certificate had been issued with its own shares."""
    monkeypatch.setattr(ClaimChecker, "check", lambda *_: None)
    monkeypatch.setattr(ClaimChecker, "check_parts", lambda *_: None)
    monkeypatch.setattr(verdicts, "check_gate", lambda *_: None)
    for module in (protocol, worst):
        monkeypatch.setattr(module, "check_component", lambda *_: None)


def with_shares(certificate, shares):
    pairs = zip(certificate.ledger, shares, strict=True)
    ledger = (replace(entry, delta=share * (1 - 1e-12)) for entry, share in pairs if share)
    return replace(certificate, ledger=tuple(ledger))


def other_splits(certificate, parts):
    """Some or all of a share goes to the next, or some of a proof's δ goes to the next proof."""
    shares = [entry.delta for entry in certificate.ledger]
    for at, part in itertools.product(range(len(shares) - 1), parts):
        for giver, taker in ((at, at + 1), (at + 1, at)):
            moved = [*shares]
            moved[giver] -= part * shares[giver]
            moved[taker] += part * shares[giver]
            yield moved
    if len(certificate.proofs) > 1:
        first = [entry.proof == 0 for entry in certificate.ledger]
        own = sum(itertools.compress(shares, first))
        rest = 1 - 0.01 * own / (sum(shares) - own)
        yield [
            share * (1.01 if is_own else rest) for share, is_own in zip(shares, first, strict=True)
        ]


def verifies(certificate):
    try:
        riskcert.verify(certificate)
    except VerificationError:
        return False
    return True


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", SPLIT)
def test_only_the_planned_split_verifies(kind):
    certificate, parts = issued(kind), [0.01] if kind in HAVE_A_SETTING else [0.01, 1]
    assert verifies(with_shares(certificate, [entry.delta for entry in certificate.ledger]))
    assert [
        each
        for each in other_splits(certificate, parts)
        if verifies(with_shares(certificate, each))
    ] == []


def test_the_split_of_a_transfer_is_listed_as_declared():
    assert any(
        "carried over" in text and "shares" in text
        for text in riskcert.verify(issued("transfer")).declared
    )
