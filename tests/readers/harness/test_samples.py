"""Logs that the harnesses themselves wrote."""

import pytest

from tests.readers.harness.logs import figures

R = "--assume random-sample"  # these ran with a limit
RD_GENE = "evalplus/rd_gene_1_1samples_eval_results.json"


@pytest.mark.parametrize(
    ("arguments", "n", "score", "note"),
    [
        ("lm_eval/toy --task toy_two_filters --filter strict-match", 20, 0.25, "as the harness"),
        ("lm_eval/toy --task toy_two_filters --filter flexible-extract", 20, 0.5, "as the harness"),
        ("lm_eval/toy --task toy_choice --metric acc", 20, 0.3, "as the harness"),
        ("lm_eval/toy --task toy_choice --metric acc_norm", 20, 0.4, "as the harness"),
        (f"lm_eval/gemma3_base lm_eval/gemma3_tuned --missing worst {R}", 100, 0.02, "can explain"),
        ("inspect/epochs3_errors_zstd.eval --missing worst", 10, 0.55, "8 scored ids is 0.729167"),
        (f"inspect/log_streaming.eval {R}", 2, 0.75, "2 repeats"),
        (f"inspect/data_arc_qwen.json {R}", 3, 0.33333, "as the harness"),
        ("promptfoo/repeat3_errors.json --missing worst", 4, 0.5, "3 of 12"),
        ("promptfoo/repeat3_errors.jsonl --missing worst", 4, 0.5, "3 of 12"),
        ("promptfoo/repeat3_errors.csv --missing worst", 4, 0.5, "3 of 12"),
        ("promptfoo/workbench_results.json", 3, 0.66667, "as the harness"),
        ("swebench --missing worst", 102, 0.5098, "47 of 101"),
        ("swebench/baseline.json swebench/agent.json --missing worst", 101, 0.51485, "52 of 101"),
        ("swebench/gold.validate-gold.json", 1, 1, "1 of 1"),
        ("helm --metric exact_match", 9, 0.11111, "as the harness"),
        ("helm --metric exact_match --filter valid", 1, 0, "as the harness"),
        (f"{RD_GENE} --metric base", 164, round(98 / 164, 5), "no repeats"),
        (f"{RD_GENE} --metric plus", 164, round(89 / 164, 5), "no repeats"),
        ("evalplus/metagpt_samples_eval_results.json", 164, 0.88415, "1 to 2 repeats"),
        ("evalplus/old_layout_samples_eval_results.json --metric plus", 164, 0, "164 failed"),
    ],
)
def test_real_logs(cli, shared, monkeypatch, arguments, n, score, note):
    monkeypatch.chdir(shared / "data/logs")
    assert figures(cli.certify(*arguments.split())) == (n, score)
    assert note in cli.notes
    assert cli.warnings == ()


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        ("lm_eval/gemma3_base", "97 rows are missing"),
        ("lm_eval/gemma3_tuned", "97 rows are missing"),
        ("inspect/never_scored.eval", "no scores"),
        ("inspect/epochs3_errors_zstd.eval", "4 crashed, 3 unscored"),
        ("promptfoo/repeat3_errors.json", "3 crashed"),
        ("swebench/agent.json", "6 crashed"),
        ("inspect/data_arc_qwen.json", "the first samples"),
    ],
)
def test_real_logs_that_are_refused(cli, shared, path, complaint):
    assert complaint in cli.refusal(shared / "data/logs" / path)
