import json

import pytest

from tests.readers.harness.logs import RANDOM, WORST, bfcl_lines, exact_limit, figures


def write(cli, model, category, failed, total=20):
    path = f"score/{model}/live/BFCL_v4_{category}_score.json"
    return cli.write(path, bfcl_lines(category, failed, total, model))


@pytest.mark.parametrize("failed", [[], [3, 19]])
def test_the_passes_are_counted(cli, failed):
    write(cli, "small", "live_simple", failed)
    assert cli.certify("score")["upper"] == pytest.approx(exact_limit(len(failed), 20))
    assert (cli.names, cli.warnings) == (("small",), ())


def test_two_files_are_paired_as_a_table_of_the_same_results_is(cli):
    failed = {"old": [0, 1, 2, 5, 7, 11], "new": [2, 13]}
    rows = [
        f"q{at},{int(at not in failed['new'])},{int(at not in failed['old'])}" for at in range(20)
    ]
    cli.write("t.csv", ["id,new,old", *rows])
    for model, own in failed.items():
        write(cli, model, "live_simple", own)
    logs, table = (
        json.loads(cli.run("compare", each, "--scores", "--baseline", "old", "--json").stdout)
        for each in ("score", "t.csv")
    )
    assert (logs["upper"], logs["data_hash"]) == (table["upper"], table["data_hash"])


@pytest.mark.parametrize(("failed", "total"), [([3], 15), ([3, 150], 20)])
def test_runs_on_other_cases_are_not_paired(cli, failed, total):
    write(cli, "whole", "parallel", [3])
    write(cli, "part", "parallel", failed, total)
    assert "need not have run the same cases" in cli.refusal("score", *WORST, *RANDOM)


def test_a_partial_run_is_no_random_sample(cli):
    assert "only some cases" in cli.refusal(write(cli, "m", "parallel", [3, 150]))
    assert figures(cli.certify("score", *RANDOM)) == (20, 0.9)


def test_categories_that_ask_the_same_count_once(cli):
    for category in ("multi_turn_base", "multi_turn_long_context", "multiple"):
        write(cli, "m", category, [] if category == "multiple" else [0])
    assert figures(cli.certify("score", "--task", "*")) == (40, 0.975)
    assert "ask the same questions" in cli.refusal("score", "--task", "multi_turn*")


def test_totals_that_cannot_be_used(cli):
    totals, *failures = bfcl_lines("simple", [1, 2], 5)
    assert "counts 2 failures and lists 1" in cli.refusal(
        cli.write("a.json", [totals, failures[0]])
    )
    cli.write("a.json", [totals | {"accuracy_max_delta": 1}, *failures])
    assert "many formats" in cli.refusal("a.json")
