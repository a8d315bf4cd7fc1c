"""Damaged logs end in a result or a refusal. Set FUZZ_ROUNDS for a longer run."""

import json
import random

import pytest

from riskcert.errors import InputError
from tests.readers.harness.logs import bfcl_lines, junit_suite
from tests.readers.harness.test_other_harnesses import harbor_job, tau_trials
from tests.readers.test_fuzz import OPTIONS, ROUNDS, attempt, damaged_bytes, damaged_value

JOB, TRIALS = harbor_job({"zip": [1.0, None], "ls": [0.0, 1.0]}, 0.5)
LOGS = {
    "junit.xml": junit_suite(["", "<failure/>", "<skipped/>", "<flakyFailure/>"], tests=4),
    "oldest.csv": "RESULT,Say {{q}},q\nPASS,hi,1\nFAIL,bye,2\n",
    "bfcl.json": bfcl_lines("simple", [1, 3], 5),
    "tau.json": tau_trials([[1.0, None], [0.0, 1.0]]),
    "totals.json": JOB,
    "trials.json": JOB | {"trial_results": TRIALS},
}


@pytest.mark.parametrize("name", LOGS)
def test_damage_gives_a_result_or_a_refusal(cli, name):
    log, chance, refusals = LOGS[name], random.Random(name), []
    whole = (log if isinstance(log, str) else json.dumps(log)).encode()
    attempt(cli.write(name, whole), {"missing": "worst"})
    for _ in range(ROUNDS):
        if not isinstance(log, str) and chance.random() < 0.8:
            cli.write(name, json.dumps(damaged_value(log, chance)))
        else:
            cli.write(name, damaged_bytes(whole, chance))
        try:
            attempt(name, chance.choice(OPTIONS))
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(20 < len(message) < 3000 for message in refusals)
