"""Damaged logs end in a result or a refusal. Set FUZZ_ROUNDS for a longer run."""

import pytest

from tests.readers.harness.logs import bfcl_lines, junit_suite
from tests.readers.harness.test_other_harnesses import harbor_job, tau_trials
from tests.readers.test_fuzz import check_damage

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
    log = LOGS[name]
    check_damage(cli, name, log.encode() if isinstance(log, str) else log)
