"""Slices, tasks, runs and further measures of harness logs."""

import json

import pytest

import riskcert
from riskcert import InputError
from tests.readers.harness.logs import exact_limit, inspect_log

EASY, HARD = [["C"]] * 36 + [["I"]] * 4, [["C"], ["I"]] * 10


@pytest.fixture
def saved(tmp_path):
    def save(*logs):
        for at, log in enumerate(logs):
            (tmp_path / f"{at}.json").write_text(json.dumps(log))
        return tmp_path

    return save


def test_tasks_are_slices_or_weigh_the_same(saved):
    logs = saved(inspect_log(EASY, task="easy"), inspect_log(HARD, task="hard", about="riddle"))
    worst = riskcert.certify(scores=logs, by="task", min_score=0.2)
    assert worst.upper == pytest.approx(exact_limit(10, 20, 2))  # met, so at half of δ
    macro = riskcert.certify(scores=logs, macro="task")
    assert (macro.n, macro.empirical_risk) == (20, pytest.approx((0.1 + 0.5) / 2))
    for certificate in (worst, macro):
        assert not any("pooled" in each.text for each in certificate.assumptions)
        riskcert.verify(certificate, data=logs)


def test_tasks_that_ask_the_same_questions_have_no_macro_average(saved):
    logs = saved(inspect_log(EASY, task="one"), inspect_log(EASY, task="other"))
    assert riskcert.certify(scores=logs, by="task", min_score=0.2).n == 40
    with pytest.raises(InputError, match="not independent"):
        riskcert.certify(scores=logs, macro="task")


def test_translated_tasks_have_no_macro_average(saved):
    logs = [inspect_log(EASY, task=each, about=each) for each in ("en", "ja")]
    for sample in (sample for log in logs for sample in log["samples"]):
        sample["target"] = str(sample["id"])
    assert not riskcert.certify(scores=saved(*logs), by="task").warnings
    with pytest.raises(InputError, match="in other words"):
        riskcert.certify(scores=saved(*logs), macro="task")


def test_epochs_are_runs_and_a_crash_keeps_its_slice(saved):
    logs = saved(inspect_log([["I", "C"], ["I", None]] * 10))
    found = riskcert.certify(scores=logs, missing="worst", by="topic", pass_at=2)
    assert {claim.subject: claim.empirical_risk for claim in found.claims} == {"0": 0, "1": 1}


def test_a_protocol_reads_several_scorers_and_a_time(saved):
    log = inspect_log(EASY)
    for sample in log["samples"]:
        sample["scores"]["toxic"] = {"value": float(sample["id"] == 0)}
        sample["total_time"] = sample["id"] / 10
    require = [
        {"value": "match", "min_score": 0.5},
        {"value": "toxic", "direction": "losses", "max_risk": 0.2},
        {"value": "total_time", "at_most": 2.95, "min_score": 0.7},
    ]
    certificate = riskcert.gate({"require": require}, saved(log))
    guides = [parts[0].guides[0].upper for parts in certificate.proofs[0].requirements]
    assert guides == pytest.approx([exact_limit(errors, 40) for errors in (4, 1, 10)])
    riskcert.verify(certificate, data=saved(log))
    wrong = {"value": "match", "direction": "losses", "max_risk": 0.99}
    with pytest.raises(InputError, match="better the other way"):
        riskcert.gate({"read": {"metric": "match"}, "require": [wrong]}, saved(log))
