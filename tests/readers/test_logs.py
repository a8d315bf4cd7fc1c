import pytest
from harness_logs import (
    STAMP,
    inspect_archive,
    inspect_log,
    lm_eval_results,
    lm_eval_rows,
    promptfoo_rows,
    swebench_report,
)

from riskcert.readers.formats.streams import zipfile

WORST = "--missing", "worst"


def figures(certificate):
    return certificate["n"], round(1 - certificate["empirical_risk"], 5)


def lm_eval_run(cli, model, values, *, task="quiz_a", size=None, folder=None, **more):
    folder = f"out/{folder or model}"
    results = lm_eval_results(model, task, size or len(values), 0.75)
    cli.write(f"{folder}/results_{STAMP}.json", results)
    return cli.write(f"{folder}/samples_{task}_{STAMP}.jsonl", lm_eval_rows(values, **more))


class TestLmEval:
    def test_filters_are_not_pooled(self, cli):
        path = lm_eval_run(cli, "m", [0] * 10 + [1] * 90, filters=("strict", "loose"))
        assert "'strict', 'loose'. Choose one with --filter" in cli.refusal(path)
        certificate = cli.certify(path, "--filter", "loose", "-o", "c.json")
        assert (certificate["n"], round(certificate["upper"], 6)) == (100, 0.163718)
        assert cli.run("verify", "c.json", "--data", "out").exit_code == 0

    def test_a_folder_of_models_with_a_wrong_figure(self, cli):
        lm_eval_run(cli, "good", [1, 1, 1, 0])
        lm_eval_run(cli, "poor", [1, 0, 0, 0])
        assert cli.certify("out")["predictor"]["name"] == "good"
        assert "0.75, as the harness reports" in cli.notes
        assert "MISMATCH: acc (none) is 0.25" in cli.notes
        assert "Leave out --scores and --losses" in cli.refusal("out", "--losses")

    def test_two_runs_of_a_model_are_two_candidates(self, cli):
        lm_eval_run(cli, "m", [1, 1], folder="first")
        lm_eval_run(cli, "m", [0, 1], folder="second")
        assert cli.certify("out")["predictor"]["name"] == "m (first)"

    def test_ids_restart_in_each_task(self, cli):
        lm_eval_run(cli, "m", [1] * 90, task="a")
        lm_eval_run(cli, "m", [0, 1] * 5, task="b")
        assert "--task" in cli.refusal("out")
        pooled = cli.certify("out", "--task", "*")
        assert figures(pooled) == (100, 0.95)
        assert "not the mean over tasks" in str(pooled["assumptions"])
        assert figures(cli.certify("out", "--task", "*", "--cluster", "task")) == (2, 0.75)

    def test_a_file_cut_short(self, cli):
        lm_eval_run(cli, "m", [1, 1], size=8)
        assert "6 rows are missing" in cli.refusal(f"out/m/results_{STAMP}.json")
        assert figures(cli.certify("out", *WORST)) == (8, 0.25)

    def test_documents_must_be_the_same(self, cli):
        lm_eval_run(cli, "a", [1])
        lm_eval_run(cli, "b", [1], doc_hash="other")
        assert "Document 0 differs" in cli.refusal("out")

    def test_pairs_are_no_scores(self, cli):
        assert "is not a number" in cli.refusal(lm_eval_run(cli, "m", [[1, 0]]))


class TestInspect:
    log = inspect_log([["C", "P"], ["I", True], ["yes", None], [float("nan"), "1"]])

    @pytest.mark.parametrize(
        ("name", "content"),
        [
            ("a.json", log),
            ("deflate.eval", inspect_archive(log)),
            ("zstd.eval", inspect_archive(log, zipfile.ZIP_ZSTANDARD)),
            ("started.eval", inspect_archive(log, finished=False)),
        ],
        ids=["json", "deflate", "zstd", "started"],
    )
    def test_crashed_and_unscored_epochs_count(self, cli, name, content):
        assert "1 crashed, 1 unscored" in cli.refusal(cli.write(name, content))
        assert figures(cli.certify(name, *WORST)) == (4, 0.5625)
        assert figures(cli.certify(name, *WORST, "--cluster", "topic")) == (2, 0.5625)

    def test_samples_that_never_ran_count(self, cli):
        cli.write("a.json", inspect_log([["C"]], planned=4))
        assert "3 not in the log" in cli.refusal("a.json")
        assert figures(cli.certify("a.json", *WORST)) == (4, 0.25)

    def test_several_values_need_a_choice(self, cli):
        cli.write("a.json", inspect_log([[{"x": 1, "y": 0}], [{"x": 1, "y": 1}]]))
        assert "'match/x', 'match/y'" in cli.refusal("a.json")
        assert figures(cli.certify("a.json", "--metric", "match/y")) == (2, 0.5)

    def test_other_words_are_not_zero(self, cli):
        assert "'great' at sample 0" in cli.refusal(cli.write("a.json", inspect_log([["great"]])))


class TestPromptfoo:
    def test_repeats_and_failed_assertions(self, cli):
        cli.write("a.jsonl", promptfoo_rows([True, False], repeats=3))
        assert figures(cli.certify("a.jsonl")) == (2, 0.5)
        assert figures(cli.certify("a.jsonl", "--metric", "score")) == (2, 0.75)

    def test_run_errors_are_missing(self, cli):
        cli.write("a.json", {"results": {"results": promptfoo_rows([True, None])}})
        assert "1 crashed" in cli.refusal("a.json")

    def test_an_old_csv(self, cli):
        cli.write("a.csv", ["q,[p] ask", '1,"[PASS] (1.00) yes\nok"', "2,[FAIL] (0.50) no"])
        assert figures(cli.certify("a.csv")) == (2, 0.5)


class TestSweBench:
    def test_a_report(self, cli):
        lists = {"resolved_ids": ["a__x-1"], "empty_patch_ids": ["a__x-2"], "error_ids": ["b__y-1"]}
        cli.write("r.json", swebench_report(**lists))
        assert "1 crashed" in cli.refusal("r.json")
        assert figures(cli.certify("r.json", *WORST)) == (3, 0.33333)
        assert figures(cli.certify("r.json", *WORST, "--cluster", "repo")) == (2, 0.25)

    def test_a_map(self, cli):
        cli.write("m.json", {"a-1": {"resolved": True, "cost": 2}, "a-2": {"resolved": False}})
        assert figures(cli.certify("m.json")) == (2, 0.5)

    def test_a_leaderboard_entry_needs_the_tasks(self, cli):
        path = cli.write("agent/results/results.json", {"resolved": ["a-1"], "no_logs": []})
        assert "list of tasks" in cli.refusal(path)
        certificate = cli.certify(path, cli.write("tasks.txt", ["a-1", "a-2", "a-3", "a-4"]))
        assert (figures(certificate), certificate["predictor"]["name"]) == ((4, 0.25), "agent")
        assert "'a-1'" in cli.refusal(path, cli.write("others.txt", ["b-1"]))


def test_logs_and_tables_do_not_mix(cli):
    log = cli.write("a.json", inspect_log([["C"]]))
    assert "not both" in cli.refusal(log, cli.write("t.csv", ["id,a", "0,1"]))
    assert "one harness" in cli.refusal(log, cli.write("p.jsonl", promptfoo_rows([True])))


@pytest.mark.parametrize(
    ("arguments", "n", "score", "note"),
    [
        ("lm_eval/toy --task toy_two_filters --filter strict-match", 20, 0.25, "as the harness"),
        ("lm_eval/toy --task toy_two_filters --filter flexible-extract", 20, 0.5, "as the harness"),
        ("lm_eval/toy --task toy_choice --metric acc", 20, 0.3, "as the harness"),
        ("lm_eval/toy --task toy_choice --metric acc_norm", 20, 0.4, "as the harness"),
        ("lm_eval/gemma3_base lm_eval/gemma3_tuned --missing worst", 100, 0.02, "MISMATCH"),
        ("inspect/epochs3_errors_zstd.eval --missing worst", 10, 0.55, "8 scored ids is 0.729167"),
        ("inspect/log_streaming.eval", 2, 0.75, "2 repeats"),
        ("inspect/data_arc_qwen.json", 3, 0.33333, "not a random sample"),
        ("promptfoo/repeat3_errors.json --missing worst", 4, 0.5, "3/12"),
        ("promptfoo/repeat3_errors.jsonl --missing worst", 4, 0.5, "3/12"),
        ("promptfoo/repeat3_errors.csv --missing worst", 4, 0.5, "3/12"),
        ("promptfoo/workbench_results.json", 3, 0.66667, "as the harness"),
        ("swebench --missing worst", 102, 0.5098, "47 of 101"),
        ("swebench/baseline.json swebench/agent.json --missing worst", 101, 0.51485, "52 of 101"),
        ("swebench/gold.validate-gold.json", 1, 1, "1 of 1"),
    ],
)
def test_real_logs(cli, shared, monkeypatch, arguments, n, score, note):
    monkeypatch.chdir(shared / "data/logs")
    assert figures(cli.certify(*arguments.split())) == (n, score)
    assert note in cli.notes


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        ("lm_eval/gemma3_base", "97 rows are missing"),
        ("lm_eval/gemma3_tuned", "97 rows are missing"),
        ("inspect/never_scored.eval", "no scores"),
        ("inspect/epochs3_errors_zstd.eval", "4 crashed, 3 unscored"),
        ("promptfoo/repeat3_errors.json", "3 crashed"),
        ("swebench/agent.json", "6 crashed"),
    ],
)
def test_real_logs_that_are_refused(cli, shared, path, complaint):
    assert complaint in cli.refusal(shared / "data/logs" / path)
