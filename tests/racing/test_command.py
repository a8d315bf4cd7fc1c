import subprocess
import sys

from tests.conftest import ROOT

TABLE = str(ROOT / "examples/digits_sweep.csv")


def run(*arguments):
    command = [sys.executable, "-m", "riskcert", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_replayed_gate_shows_its_saving_sets_the_exit_status_and_verifies(tmp_path):
    saved = tmp_path / "race.json"
    result = run("race", TABLE, "--scores", "--min-score", "0.9999", "--seed", "0", "-o", saved)
    assert result.returncode == 1
    assert "The race scored" in result.stdout
    assert run("verify", saved, "--data", TABLE).stdout.startswith("Verified.")
