"""Met, missed or undecided, against exact binomial bounds and at one δ."""

import json
import pickle
from fractions import Fraction

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import beta, binom

import riskcert
from riskcert import InputError, VerificationError
from riskcert.certificate.gate import Gate, Miss
from riskcert.certificate.loading import parse
from riskcert.rules.selection.event import retest_each

N = 120


def wrong(errors, n=N):
    return np.random.default_rng(errors).permutation(n) < errors


def above(errors, delta, n=N):
    return 1.0 if errors == n else beta.isf(delta, errors + 1, n - errors)


def below(errors, delta, n=N):
    return 1 - above(n - errors, delta, n)


@pytest.fixture(scope="module")
def every_count():
    return [riskcert.certify(wrong(errors), max_risk=0.25) for errors in range(N + 1)]


def test_each_count_of_errors_gets_the_verdict_and_the_claim_of_the_partition(every_count):
    for errors, certificate in enumerate(every_count):
        due = ("undecided", None, above(errors, 0.05))
        if above(errors, 0.05) <= 0.25:
            due = ("met", None, min(0.25, above(errors, 0.025)))
        elif below(errors, 0.025) > 0.25:
            due = ("missed", 0.25, above(errors, 0.05))
        gate = riskcert.verify(certificate).certificate.gate
        assert (gate.verdict, certificate.lower, certificate.upper) == pytest.approx(due)
        assert gate.passed == (due[0] == "met") == (not gate.blocks)


def test_a_verdict_or_a_claim_is_wrong_at_most_delta_on_the_limit_and_on_either_side(every_count):
    def is_wrong(certificate, risk):
        verdicts = {"met": risk > 0.25, "missed": risk <= 0.25, "undecided": False}
        return verdicts[certificate.gate.verdict] or risk > certificate.upper

    risks = [0.25, *(each.upper + 1e-9 for each in every_count[:-1]), *np.linspace(0, 1, 101)]
    chances = [
        binom.pmf(np.arange(N + 1), N, risk) @ [is_wrong(each, risk) for each in every_count]
        for risk in risks
    ]
    assert 0.049 < max(chances) <= 0.05


def sliced(**errors):
    losses = np.concatenate([wrong(each) for each in errors.values()])
    return {"kind": np.repeat(list(errors), N), "loss": losses}


def test_slices_divide_the_lower_side_and_the_miss_names_them():
    least = next(k for k in range(N) if below(k, 0.025 / 3) > 0.25)
    assert below(least - 1, 0.025) > 0.25
    gate = riskcert.certify(sliced(a=9, b=least - 1, c=30), by="kind", max_risk=0.25).gate
    assert gate.verdict == "undecided"
    rows = sliced(a=9, b=least, c=90)
    certificate = riskcert.certify(rows, by="kind", max_risk=0.25)
    assert [each.slice for each in certificate.gate.missed] == ["c", "b"]
    assert certificate.upper == pytest.approx(above(90, 0.05))
    riskcert.verify(certificate, data=rows)


def test_a_protocol_names_the_requirement_and_the_slice_that_it_misses():
    rows = sliced(a=5, b=70)
    asked = [{"max_risk": 0.5}, {"by": "kind", "max_risk": 0.25}]
    protocol = {"read": {"direction": "losses"}, "require": asked, "block_on": "regression"}
    gate = riskcert.verify(riskcert.gate(protocol, rows), data=rows).certificate.gate
    assert (gate.verdict, gate.missed, gate.blocks) == ("missed", (Miss(0, "loss", 2, "b"),), True)
    gate = riskcert.gate(protocol, sliced(a=5, b=30)).gate
    assert (gate.verdict, gate.passed, gate.blocks) == ("undecided", False, False)
    with pytest.raises(InputError, match="The protocol blocks on 'regression'"):
        riskcert.gate(protocol, rows, block_on="unproven")


ERRORS = {"good": 5, "near": 30, "bad": 80, "worse": 90}


@pytest.mark.parametrize(
    ("names", "require", "block_on", "due"),
    [
        ("good bad", "best", None, "met"),
        ("near bad", "best", None, "undecided"),
        ("bad worse", "best", None, "missed"),
        ("good bad", "all", None, "missed"),
        ("good near bad", ["good", "near"], None, "undecided"),
        ("good near bad", ["good", "bad"], None, "missed"),
        ("near bad", (), None, "undecided"),
        ("good near", (), None, "met by 'good', and not by 'near'"),
        ("good near", (), "regression", "undecided"),
        ("near bad", (), "regression", "missed by 'bad', and not by 'near'"),
        ("bad worse", (), "regression", "missed"),
    ],
)
def test_whom_a_verdict_is_about(names, require, block_on, due):
    table = {name: wrong(ERRORS[name]) for name in names.split()}
    asked = {"max_risk": 0.25, "require": require, "block_on": block_on}
    if " " in due:
        with pytest.raises(InputError, match=due):
            riskcert.certify(table, **asked)
    else:
        certificate = riskcert.certify(table, **asked)
        assert riskcert.verify(certificate, data=table).certificate.gate.verdict == due


def test_a_regression_is_looked_for_beyond_the_candidates_that_are_listed():
    table = np.column_stack([*[wrong(30)] * 101, wrong(90)])
    with pytest.raises(InputError, match="missed by '101'"):
        riskcert.certify(table, max_risk=0.25, block_on="regression")


@pytest.mark.parametrize("bound", ["gaffke", "tiered-betting", "catoni", "kl", "coin-betting"])
def test_any_bound_on_graded_scores_gives_each_verdict(bound):
    scores = np.random.default_rng(0).uniform(1, 5, 300)
    for limit, due in ((2, "met"), (scores.mean(), "undecided"), (4, "missed")):
        asked = {"loss_range": (1, 5), "bound": bound}
        certificate = riskcert.certify(scores=scores, min_score=limit, **asked)
        assert riskcert.verify(certificate, data=scores).certificate.gate.verdict == due


def test_results_that_are_missing_cannot_show_a_miss():
    gate = riskcert.certify([0, None] * 60, missing="worst", max_risk=0.1).gate
    assert gate.verdict == "undecided"


def test_without_one_fixed_figure_and_limit_only_a_claimed_lower_bound_shows_a_miss():
    table = {"a": wrong(80), "b": wrong(90)}
    assert riskcert.Guarantee(table).certify("a", max_risk=0.25).gate.verdict == "undecided"
    mixed = {"predictor": "mixture", "max_risk": 0.25}
    assert riskcert.certify(table, **mixed).gate.verdict == "undecided"
    assert riskcert.certify(table, **mixed, two_sided=True, block_on="regression").gate.blocks
    with pytest.raises(InputError, match="cannot show a regression"):
        riskcert.certify(table, **mixed, block_on="regression")


@pytest.mark.parametrize(
    ("asked", "cause"),
    [({"block_on": "regression"}, "needs a limit"), ({"block_on": "x", "max_risk": 1}, "not 'x'")],
)
def test_block_on_is_checked(asked, cause):
    with pytest.raises(InputError, match=cause):
        riskcert.certify(wrong(5), **asked)


def test_a_gated_certificate_is_carried_over_from_its_one_sided_bound():
    first, plain = (riskcert.certify(wrong(9), 0.04, max_risk=each) for each in (0.25, None))
    carried, due = (
        riskcert.transfer(c, [0, 1] * 99, [0, 1] * 99, delta=0.05) for c in (first, plain)
    )
    assert riskcert.verify(carried).certificate.upper == pytest.approx(due.upper, abs=1e-15)


@pytest.mark.parametrize(("side", "errors"), [("upper", 9), ("lower", 60)])
def test_a_further_bound_at_the_whole_of_delta_does_not_verify(monkeypatch, side, errors):
    monkeypatch.setattr(
        "riskcert.rules.verdicts.retest_each",
        lambda events, own, delta, names: retest_each(events, own, 2 * delta, names),
    )
    with pytest.raises(VerificationError, match="half of δ"):
        riskcert.verify(riskcert.certify(wrong(errors), max_risk=0.25))


def test_a_claim_that_gives_up_nothing_does_not_verify(monkeypatch):
    monkeypatch.setattr(
        "riskcert.rules.verdicts._Trial.excesses", lambda *_: {0: Fraction(-1)}, raising=True
    )
    with pytest.raises(VerificationError, match="bounds that its claims need"):
        riskcert.verify(riskcert.certify(wrong(9), max_risk=0.25))


def test_a_miss_cannot_be_hidden_or_made_up(every_count):
    missed, undecided = every_count[60], every_count[33]
    hidden = replace(missed.gate, verdict="undecided", missed=())
    unclaimed = replace(missed, lower=None, claims=(replace(missed.claims[0], lower=None),))
    claimed = replace(undecided, lower=0.25, claims=(replace(undecided.claims[0], lower=0.25),))
    for forged in (
        replace(missed, gate=hidden),
        replace(unclaimed, gate=hidden),
        replace(unclaimed, gate=replace(hidden, retests=())),
        replace(claimed, gate=replace(missed.gate, retests=undecided.gate.retests)),
        replace(claimed, gate=missed.gate),
    ):
        with pytest.raises(VerificationError):
            riskcert.verify(forged)


def test_the_data_confirm_the_evidence_of_a_miss():
    losses = [0, None] * 60
    honest = riskcert.certify(losses, missing="worst", max_risk=0.1)
    other = riskcert.certify([0, 1] * 60, max_risk=0.1)
    forged = replace(honest, lower=0.1, claims=other.claims, gate=other.gate)
    riskcert.verify(forged)
    with pytest.raises(VerificationError, match="other losses"):
        riskcert.verify(forged, data=losses)


@pytest.mark.parametrize(("errors", "due"), [(5, "met"), (30, "undecided"), (80, "missed")])
def test_a_certificate_of_format_2_gives_a_verdict_and_is_saved_as_it_was(errors, due):
    fields = json.loads(riskcert.certify(wrong(errors), two_sided=True, max_risk=0.25).to_json())
    del fields["history"]
    kept = ("passed", "max_risk", "min_score", "require")
    fields |= {"format_version": 2, "gate": {name: fields["gate"][name] for name in kept}}
    old = parse(json.dumps(fields).encode(), "It")
    assert riskcert.verify(old).certificate.gate.verdict == due
    assert json.loads(old.to_json()) == fields


def test_a_gate_that_was_pickled_with_four_fields_opens():
    class Earlier(msgspec.Struct, kw_only=True):
        passed: bool = True
        max_risk: float = 0.25
        min_score: None = None
        require: tuple = ()

    def reduced():
        function, arguments = Earlier().__reduce__()[:2]
        return function, tuple(Gate if each is Earlier else each for each in arguments)

    stand_in = type("StandIn", (), {"__reduce__": lambda _: reduced()})()
    assert pickle.loads(pickle.dumps(stand_in)) == Gate(passed=True, max_risk=0.25, verdict="met")
