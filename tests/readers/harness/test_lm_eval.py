import json

import pytest

from tests.readers.harness.logs import (
    RANDOM,
    ROWS_RIGHT,
    STAMP,
    WORST,
    exact_limit,
    figures,
    lm_eval_rows,
    write_lm_eval,
)

NAMES = pytest.mark.parametrize(("task", "metric"), [("quiz_a", "acc"), ("sums", "exact_match")])


def test_filters_are_not_pooled(cli):
    rows = lm_eval_rows([0] * 10 + [1] * 90, filters=("strict", "loose"))
    write_lm_eval(cli, "out", {"quiz": rows})
    path = f"out/samples_quiz_{STAMP}.jsonl"
    assert "'strict', 'loose'. Choose one with --filter" in cli.refusal(path)
    certificate = cli.certify(path, "--filter", "loose", "-o", "c.json")
    assert (certificate["n"], certificate["upper"]) == (100, pytest.approx(exact_limit(10, 100)))
    assert cli.warnings == ()
    assert cli.run("verify", "c.json", "--data", "out").exit_code == 0


@NAMES
def test_a_figure_that_does_not_match_is_refused(cli, task, metric):
    for model, values in {"good": [1, 1, 1, 0], "poor": [1, 0, 0, 0]}.items():
        tasks, reported = {task: lm_eval_rows(values, metric=metric)}, {f"{metric},none": 0.75}
        write_lm_eval(cli, f"out/{model}", tasks, model=model, reported={task: reported})
    assert cli.certify("out", *ROWS_RIGHT)["predictor"]["name"] == "good"
    assert "0.75, as the harness reports" in cli.notes
    doubt = cli.refusal("out")
    assert "'poor'" in doubt
    assert "0.25 in these rows, but the harness reports 0.75" in doubt
    assert "Leave out --scores or --losses" in cli.refusal("out", "--losses")


@NAMES
@pytest.mark.parametrize(("figure", "status"), [(0.4, 2), (0.75, 0)])
def test_old_rows_that_name_no_filter_are_checked_too(cli, task, metric, figure, status):
    rows = [
        {key: each for key, each in row.items() if key not in ("filter", "metrics")}
        for row in lm_eval_rows([1, 1, 1, 0], metric=metric)
    ]
    write_lm_eval(cli, "out", {task: rows}, reported={task: {f"{metric},get-answer": figure}})
    assert figures(cli.certify("out", *ROWS_RIGHT)) == (4, 0.75)
    assert cli.run("certify", "out").exit_code == status


@pytest.mark.parametrize(("limit", "flag"), [(3, "--limit"), (None, "--samples")])
def test_a_part_of_a_task_is_no_random_sample(cli, limit, flag):
    more = {"n-samples": {"quiz": {"original": 50, "effective": 3}}, "config": {"limit": limit}}
    write_lm_eval(cli, "out", {"quiz": lm_eval_rows([1, 1, 0])}, **more)
    assert f"({flag})" in cli.refusal("out")
    assert (figures(cli.certify("out", *RANDOM)), cli.warnings) == ((3, 0.66667), ())


def test_nor_are_rows_with_gaps_and_no_results_file(cli):
    rows = lm_eval_rows([1, 0, 1, 1])
    assert cli.certify(cli.write("all.jsonl", rows))["n"] == 4
    assert "have gaps" in cli.refusal(cli.write("some.jsonl", [r for r in rows if r["acc"]]))


@pytest.mark.parametrize("chosen", [(), ("--task", "suite")])
def test_a_group_whose_figure_is_a_mean_over_tasks(cli, chosen):
    def write(figure):
        tasks = {"a": lm_eval_rows([1] * 6, about="a"), "b": lm_eval_rows([0, 1], about="b")}
        means = {"a": 1.0, "b": 0.5, "suite": figure}
        reported = {name: {"acc,none": mean} for name, mean in means.items()}
        write_lm_eval(cli, "out", tasks, reported=reported, group_subtasks={"suite": ["a", "b"]})

    write(0.875)
    assert figures(cli.certify("out", *chosen)) == (8, 0.875)
    write(0.75)
    assert "--macro task" in cli.refusal("out", *chosen)
    assert figures(cli.certify("out", *chosen, "--macro", "task"))[1] == 0.75
    assert figures(cli.certify("out", "--task", "*")) == (8, 0.875)


def test_ids_restart_in_each_task(cli):
    tasks = {"a": lm_eval_rows([1] * 90, about="a"), "b": lm_eval_rows([0, 1] * 5, about="b")}
    write_lm_eval(cli, "out", tasks)
    assert "--task" in cli.refusal("out")
    pooled = cli.certify("out", "--task", "*")
    assert (figures(pooled), cli.warnings) == ((100, 0.95), ())
    assert "not the mean over tasks" in json.dumps(pooled["assumptions"])
    assert figures(cli.certify("out", "--task", "*", "--cluster", "task")) == (2, 0.75)


def test_a_file_cut_short(cli):
    results = write_lm_eval(cli, "out", {"quiz": lm_eval_rows([1, 1])}, sizes={"quiz": 8})
    assert "6 rows are missing" in cli.refusal(results)
    assert figures(cli.certify("out", *WORST)) == (8, 0.25)


@NAMES
def test_a_task_whose_file_is_lost_is_missing(cli, task, metric):
    tasks = {f"{task}_1": lm_eval_rows([1] * 6, metric=metric), f"{task}_2": None}
    reported = {name: {f"{metric},none": 1, f"{metric}_stderr,none": 0} for name in tasks}
    write_lm_eval(cli, "out", tasks, sizes={f"{task}_2": 4}, reported=reported)
    assert "4 rows are missing" in cli.refusal("out", "--task", "*")
    certificate = cli.certify("out", "--task", "*", *WORST)
    assert certificate["upper"] == pytest.approx(exact_limit(4, 10))
    assert figures(cli.certify("out", "--task", "*", *WORST, "--cluster", "task")) == (2, 0.5)
    assert figures(cli.certify("out", "--task", f"{task}_1")) == (6, 1)


@pytest.mark.parametrize(("whole", "part"), [("exam", "stem"), ("suite", "law")])
def test_a_group_is_chosen_by_its_name(cli, whole, part):
    tasks = {name: lm_eval_rows([1, name == "c"], about=name) for name in "abc"}
    write_lm_eval(cli, "out", tasks, group_subtasks={part: ["a", "b"], whole: [part, "c"]})
    assert figures(cli.certify("out", "--task", part)) == (4, 0.5)
    assert figures(cli.certify("out", "--task", whole)) == figures(cli.certify("out"))
    assert figures(cli.certify("out")) == (6, 0.66667)


@NAMES
def test_a_first_row_without_the_metric(cli, task, metric):
    rows = lm_eval_rows([1] * 5, metric=metric)
    del rows[0][metric]
    rows[0]["metrics"] = []
    write_lm_eval(cli, "out", {task: rows})
    assert "1 unscored" in cli.refusal("out")
    assert figures(cli.certify("out", "--metric", metric, *WORST)) == (5, 0.8)


@pytest.mark.parametrize(
    "flags",
    [
        "--metric acc_norm --metric exact_match --filter strict",
        "--metric arc*=acc_norm --filter sums=strict",
        "--metric acc,exact_match,arc=acc_norm --filter strict",
    ],
)
def test_pooled_tasks_each_take_a_metric_and_a_filter(cli, flags):
    arc = lm_eval_rows([0] * 4, about="arc", metrics=["acc", "acc_norm"], acc_norm=1)
    sums = lm_eval_rows([1, 0, 0, 0], ["strict"], metric="exact_match")
    sums += lm_eval_rows([1] * 4, ["loose"], metric="exact_match")
    write_lm_eval(cli, "out", {"arc": arc, "sums": sums})
    assert "TASK=NAME" in cli.refusal("out", "--task", "*")
    certificate = cli.certify("out", "--task", "*", *flags.split(), "-o", "c.json")
    assert figures(certificate) == (8, 0.625)
    assert cli.run("verify", "c.json", "--data", "out").exit_code == 0
    assert "no metric" in cli.refusal("out", "--task", "*", "--metric", "acc", "--filter", "strict")


def test_what_is_no_bounded_score_of_known_direction_is_refused(cli):
    def refusal(values, metric):
        return cli.refusal(write_lm_eval(cli, metric, {"t": lm_eval_rows(values, metric=metric)}))

    assert "is not a number" in refusal([[1, 0]], "f1")
    assert "not bounded" in refusal([0.5], "word_perplexity")
    assert "which way" in refusal([0.5], "brier")
    assert cli.certify("brier", "--losses")["empirical_risk"] == 0.5


def test_the_results_file_is_not_overwritten(cli):
    results = write_lm_eval(cli, "out", {"quiz": lm_eval_rows([1])})
    assert "would be lost" in cli.refusal(f"out/samples_quiz_{STAMP}.jsonl", "-o", results)
