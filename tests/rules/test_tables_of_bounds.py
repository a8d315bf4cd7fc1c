"""The file format, the issuer and the verifier each list the bounds and rules. They must agree."""

from typing import get_args

import pytest

import riskcert
from riskcert.certificate.proofs import KNOWN_RULES
from riskcert.certificate.proofs.methods import BoundName
from riskcert.rules.methods.bound import Bound
from riskcert.rules.methods.table import BOUNDS
from riskcert.verifier.methods.table import REPLAYS
from riskcert.verifier.rules import table as rules


def test_every_bound_has_a_name_a_formula_and_a_replay():
    assert set(get_args(BoundName)) == set(BOUNDS) == set(REPLAYS)
    assert len({replay.upper for replay in REPLAYS.values()}) == len(REPLAYS)


def test_every_rule_has_a_replay():
    assert set(KNOWN_RULES) == set(rules.REPLAYS)


def test_a_bound_with_no_formula_cannot_be_made():
    class Nameless(Bound):
        pass

    with pytest.raises(TypeError, match="evaluate"):
        Nameless("kl", "It has no formula.")


def test_a_bound_that_the_verifier_lacks_cannot_be_issued(monkeypatch):
    monkeypatch.delitem(REPLAYS, "mcallester")
    with pytest.raises(riskcert.RiskcertError, match="cannot replay 'mcallester'"):
        riskcert.certify([0, 1], bound="mcallester")


def test_the_help_lists_every_bound(run):
    listed = " ".join(run("certify", "--help").stdout.split())
    assert all(f"{name} {bound.summary[:20]}" in listed for name, bound in BOUNDS.items())
