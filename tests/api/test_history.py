"""A history shows only passed or not, loses no attempt, and pays for what it showed."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from scipy.stats import beta
from typer.testing import CliRunner

import riskcert
from riskcert import InputError, VerificationError
from riskcert.api import history as histories
from riskcert.certificate.ledger import History
from riskcert.cli.app import app
from riskcert.rules.budget import Budget
from tests.conftest import ROOT

N = 200
PROTOCOL = 'attempts = 6\n\n[read]\ndirection = "losses"\n\n[[require]]\nmax_risk = 0.3\n'


def rows(errors, *, n=N, prefix="q", first=0):
    wrong = np.roll(np.arange(n) < errors, first).astype(int)
    return {"id": [f"{prefix}{at}" for at in range(n)], "loss": wrong.tolist()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text(PROTOCOL)
    return tmp_path


def attempt(results, **options):
    return riskcert.gate("p.toml", results, history="h.json", **options)


def outcomes(folder):
    return [each["passed"] for each in json.loads((folder / "h.json").read_text())["attempts"]]


def saved(folder, results, name="r.csv"):
    lines = ["id,loss", *map("{},{}".format, results["id"], results["loss"])]
    (folder / name).write_text("\n".join(lines) + "\n")
    return name


def command(*arguments):
    done = CliRunner().invoke(app, ["gate", "p.toml", *arguments, "--history", "h.json"])
    return done.exit_code, done.stdout, done.stderr


def share(passes, failures, attempts=6):
    gammas = math.gamma(passes + 0.5) * math.gamma(failures + 0.5)
    return 0.05 / attempts * gammas / (math.pi * math.factorial(passes + failures))


def test_the_shares_of_all_histories_add_up_to_delta():
    every = [History(each) for t in range(6) for each in product((False, True), repeat=t)]
    shares = [Budget(0.05, 6, each).available for each in every]
    assert shares == pytest.approx([share(sum(h.outcomes), h.outcomes.count(False)) for h in every])
    assert 0.05 - 1e-15 < math.fsum(shares) <= 0.05


def test_each_attempt_is_judged_at_the_share_that_the_verdicts_before_it_leave(folder):
    def most_errors(passes, failures):
        counts = np.arange(N)
        return counts[beta.isf(share(passes, failures), counts + 1, N - counts) <= 0.3].max()

    assert not attempt(rows(most_errors(0, 0) + 1))
    assert attempt(rows(most_errors(0, 1)))
    assert most_errors(1, 1) < most_errors(0, 1)
    assert not attempt(rows(most_errors(1, 1) + 1, first=7))
    last = rows(most_errors(1, 2), first=9)
    assert str(attempt(last)) == "Passed: attempt 4, with 2 left."

    certificate = attempt(last, reveal=True)
    assert (certificate.history.outcomes, certificate.gate.passed) == ((False, True, False), True)
    assert certificate.ledger[0].delta == pytest.approx(share(1, 2))
    riskcert.verify(certificate, data=last)
    for forged in (None, History((False,) * 3), History((False, True))):
        with pytest.raises(VerificationError):
            riskcert.verify(replace(certificate, history=forged))


def test_a_fault_in_the_issuers_share_does_not_verify(folder, monkeypatch):
    attempt(rows(90))
    monkeypatch.setattr(Budget, "available", 0.05 / 6)
    with pytest.raises(VerificationError, match="more than its history leaves"):
        riskcert.verify(attempt(rows(10), reveal=True))


def test_the_same_results_cost_nothing_in_any_order_and_others_with_the_same_mean_do(folder):
    first, second = attempt(rows(10)), attempt(rows(10, first=3))
    stored = (folder / "h.json").read_bytes()
    again = attempt({name: column[::-1] for name, column in rows(10).items()})
    assert [each.number for each in (first, second, again)] == [1, 2, 1]
    assert again.passed
    assert (folder / "h.json").read_bytes() == stored


def test_a_deal_is_the_same_when_it_is_revealed(folder):
    (folder / "p.toml").write_text(PROTOCOL + 'macro = "task"\n')
    results = rows(6) | {"task": ["a"] * 150 + ["b"] * 50}  # too alike to key a deal themselves
    attempt(results)
    certificate = attempt(results, reveal=True)
    assert attempt(results, reveal=True) == certificate
    riskcert.verify(certificate, data=results)


def test_past_its_attempts_it_only_repeats_itself(folder):
    for errors in range(6):
        attempt(rows(errors))
    for reveal in (False, True):
        with pytest.raises(InputError, match=r"attempts = 6\. Seal fresh rows"):
            attempt(rows(7), reveal=reveal)
    assert (attempt(rows(2)).number, len(outcomes(folder))) == (3, 6)
    assert attempt(rows(2), reveal=True).history.outcomes == (True, True)


@pytest.mark.parametrize("revealed", [rows(10), rows(11), rows(10) | {"loss": [7] * N}])
def test_revealing_a_certificate_or_a_refusal_closes_it(folder, revealed):
    attempt(rows(10))
    status, *_ = command(saved(folder, revealed), "--reveal")
    assert status == (2 if 7 in revealed["loss"] else 0)
    with pytest.raises(InputError, match="closed it"):
        attempt(rows(12))


UNSHOWN = {
    "undecided": rows(55),
    "missed": rows(190),
    "out of range": rows(0) | {"loss": [0] * (N - 1) + [7]},
    "a missing result": rows(0) | {"loss": [0] * (N - 1) + [""]},
    "lost rows": rows(0, n=N - 1),
    "no rows": rows(0, n=0),
}


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_every_way_not_to_pass_looks_the_same_and_counts(folder, flags):
    attempt(rows(10))
    start, seen = (folder / "h.json").read_bytes(), set()
    for results in UNSHOWN.values():
        (folder / "h.json").write_bytes(start)
        shown = command(saved(folder, results), *flags)
        stored = json.loads((folder / "h.json").read_text())
        hashes = [stored["attempts"][1].pop(name) for name in ("results", "rows")]
        assert all(len(each) == 64 and "0" * 12 not in each for each in hashes)
        seen.add((shown, json.dumps(stored)))
    (((status, printed, _), _),) = seen
    assert (status, outcomes(folder)) == (1, [True, False])
    assert printed.strip() in (
        "Not passed: attempt 2, with 4 left.",
        '{"passed": false, "number": 2, "left": 4}',
    )


def test_a_pass_shows_nothing_of_its_margin_or_its_reading(folder):
    assert command(saved(folder, rows(3))) == (0, "Passed: attempt 1, with 5 left.\n", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("r.csv", "-o", "c.json"), "only passed or not"),
        (("r.csv", "--explain"), "only passed or not"),
        (("r.csv", "--changes", "c.csv"), "only passed or not"),
        (("r.csv", "--block-on", "regression"), "only passed or not"),
        (("typo.csv",), "No file is at"),
        (("typo.csv", "--reveal"), "No file is at"),
        (("other.csv",), "other rows"),
        (("unnamed.csv",), "by their ids"),
        ((".",), "among the results"),
    ],
)
def test_a_mistake_that_no_result_can_cause_is_named_and_costs_nothing(folder, arguments, cause):
    attempt(rows(10))
    stored = (folder / "h.json").read_bytes()
    saved(folder, rows(11))
    saved(folder, rows(11, prefix="z"), "other.csv")
    (folder / "unnamed.csv").write_text("loss\n" + "0\n1\n0\n0\n" * 50)
    status, _, message = command(*arguments)
    assert (status, cause in message) == (2, True)
    assert (folder / "h.json").read_bytes() == stored


def test_another_protocol_or_a_damaged_file_is_refused(folder):
    attempt(rows(10))
    (folder / "p.toml").write_text(PROTOCOL.replace("6", "7"))
    with pytest.raises(InputError, match="another protocol"):
        attempt(rows(11))
    whole = (folder / "h.json").read_text()
    for text in ("", whole[:-20], whole.replace('_version": 1', '_version": 2')):
        (folder / "h.json").write_text(text)
        with pytest.raises(InputError, match="damaged or is not a history"):
            attempt(rows(11))
        assert (folder / "h.json").read_text() == text


def test_a_stored_history_goes_on(folder):
    shutil.copy(ROOT / "tests/fixtures/stored_with_version3/history.json", "h.json")
    assert (attempt(rows(90)).number, attempt(rows(10)).number) == (1, 2)
    assert attempt(rows(11), reveal=True).history.outcomes == (False, True)


def test_gates_at_once_take_turns(folder):
    gate = [sys.executable, "-m", "riskcert", "gate", "p.toml", "--history", "h.json"]
    others = [
        subprocess.Popen([*gate, saved(folder, rows(errors), f"{errors}.csv")], stdout=-1)
        for errors in (1, 2)
    ]
    with ThreadPoolExecutor(2) as threads:
        shown = [str(each) for each in threads.map(attempt, [rows(3), rows(4)])]
    shown += [each.communicate()[0].decode().strip() for each in others]
    assert sorted(shown) == [f"Passed: attempt {at}, with {6 - at} left." for at in (1, 2, 3, 4)]


KILLED = """
import os, signal, riskcert
from riskcert.api import gating

def kill_at(step):
    # Before and after each write takes effect, and while the results are read and judged.
    steps = iter(range(99))
    def stop(*_):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
    def around(function):
        def call(*arguments, **options):
            stop()
            found = function(*arguments, **options)
            stop()
            return found
        return call
    os.replace = around(os.replace)
    gating.protocol_table = around(gating.protocol_table)
    gating.gate_table = around(gating.gate_table)

for step in range(9):
    if not os.fork():
        kill_at(step)
        print(step, riskcert.gate("p.toml", "r.csv", history=f"{step}.json"), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork") or not hasattr(signal, "SIGKILL"), reason="needs POSIX")
def test_a_kill_at_any_step_loses_no_attempt_and_shows_no_verdict(folder):
    attempt(rows(10))
    for step in range(9):
        shutil.copy("h.json", f"{step}.json")
    saved(folder, rows(11))
    printed = subprocess.check_output([sys.executable, "-c", KILLED], text=True)
    assert printed == "8 Passed: attempt 2, with 4 left.\n"
    found = []
    for step in range(9):
        shutil.copy(f"{step}.json", "h.json")
        found.append(outcomes(folder))
        assert (
            riskcert.gate("p.toml", rows(12), history=f"{step}.json").number == len(found[-1]) + 1
        )
    assert found == [[True], *[[True, False]] * 6, *[[True, True]] * 2]


def test_a_verdict_that_cannot_be_recorded_is_not_shown(folder, monkeypatch):
    def full_disk(path, content):
        if b"true" in content:
            raise InputError("No space left.")
        path.write_bytes(content)

    monkeypatch.setattr(histories, "write_atomically", full_disk)
    with pytest.raises(InputError, match="No space"):
        attempt(rows(10))
    assert outcomes(folder) == [False]


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "results",
    [
        rows(150),
        rows(10, n=N - 1),
        rows(10) | {"loss": [7] * N},
        rows(10) | {"rival": rows(12)["loss"]},
    ],
    ids=["failed", "lacks a row", "unreadable", "no candidate is named"],
)
def test_a_second_try_does_not_tell_a_refusal_from_a_failure(folder, results, as_file):
    attempt(rows(100))
    if as_file:
        pl.DataFrame(results).write_csv(results := folder / "again.csv")
    shown = [str(attempt(results)) for _ in range(2)]
    assert shown == ["Not passed: attempt 2, with 4 left."] * 2
    assert attempt(rows(10)).number == 3


def test_a_history_cannot_be_made_to_block_on_a_regression_alone(folder):
    certificate = attempt(rows(55), reveal=True)
    with pytest.raises(VerificationError, match="only passed or not"):
        riskcert.verify(replace(certificate, gate=replace(certificate.gate, block_on="regression")))
