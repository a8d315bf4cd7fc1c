"""Logs are joined and pooled by what was asked, and their runs are named by what differs."""

import json
import math
import re
from pathlib import Path

import polars as pl
import pytest

import riskcert
from tests.readers.harness.logs import (
    INDEPENDENT,
    STAMP,
    WORST,
    exact_limit,
    figures,
    inspect_archive,
    inspect_log,
    lm_eval_rows,
    promptfoo_rows,
    write_lm_eval,
)

GOOD, POOR = [["C"]] * 18 + [["I"]] * 2, [["C"]] * 4 + [["I"]] * 16


def compare(cli, *arguments):
    result = cli.run("compare", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


class TestJoining:
    @pytest.mark.parametrize(
        ("key", "levels"), [("level", ("easy", "hard")), ("lang", ("en", "ja"))]
    )
    def test_different_questions_are_not_joined_by_id(self, cli, key, levels):
        for model, level in zip("ab", levels, strict=True):
            log = inspect_log(GOOD, model=model, about=level, task_args={key: level})
            cli.write(f"logs/{model}.eval", inspect_archive(log))
        assert "asks one thing in logs/a.eval and another" in cli.refusal("logs", *WORST)
        assert cli.certify("logs", "--id", "id")["n"] == 20

    @pytest.mark.parametrize("subjects", [("algebra", "anatomy"), ("law", "art")])
    def test_nor_are_old_files_that_name_no_task(self, cli, subjects):
        for each in subjects:
            cli.write(f"old/model_{each}.jsonl", json.dumps(lm_eval_rows([1, 0], about=each)))
        assert "asks one thing" in cli.refusal("old")

    @pytest.mark.parametrize("keys", [("q", "a"), ("text", "label")])
    def test_the_order_of_a_documents_keys_is_no_difference(self, cli, keys):
        for model, order in {"a": keys, "b": keys[::-1]}.items():
            rows = [
                row | {"doc": dict.fromkeys(order, at), "doc_hash": f"{model}{at}"}
                for at, row in enumerate(lm_eval_rows([1] * 18 + [0] * 2))
            ]
            write_lm_eval(cli, f"out/{model}", {"quiz": rows}, model=model)
        assert cli.certify("out")["upper"] == pytest.approx(exact_limit(2, 20, candidates=2))

    def test_shuffled_questions_are_paired_with_their_like(self, cli):
        plain = compare(cli, *self.two_logs(cli, lambda at: at), "--baseline", "a")
        shuffled = compare(cli, *self.two_logs(cli, lambda at: 19 - at), "--baseline", "a")
        assert (shuffled["upper"], shuffled["data_hash"]) == (plain["upper"], plain["data_hash"])

    @staticmethod
    def two_logs(cli, new_id):
        other = inspect_log(POOR, model="b")
        for sample in other["samples"]:
            system = {"id": "x", "role": "system", "content": "Be brief."}
            text = [{"type": "text", "text": sample["input"]}]
            sample |= {
                "id": new_id(sample["id"]),
                "input": [system, {"role": "user", "content": text}],
            }
        return cli.write("a.json", inspect_log(GOOD, model="a")), cli.write("b.json", other)

    @pytest.mark.parametrize("copies", [2, 5])
    def test_one_input_under_many_ids_counts_once(self, cli, copies):
        log = inspect_log(GOOD)
        for sample in log["samples"]:
            sample["input"] = f"question {sample['id'] // copies}"
        assert cli.certify(cli.write("a.json", log))["n"] == 20 // copies
        assert ["Equal inputs" in each for each in cli.warnings] == [True]
        assert (cli.certify("a.json", *INDEPENDENT)["n"], cli.warnings) == (20, ())
        assert (cli.certify("a.json", "--id", "input")["n"], cli.warnings) == (20 // copies, ())
        assert (cli.certify("a.json", "--id", "task", "--id", "id")["n"], cli.warnings) == (20, ())

    def test_logs_mix_with_nothing_else(self, cli):
        log = cli.write("a.json", inspect_log([["C"]]))
        assert "not both" in cli.refusal(log, cli.write("t.csv", ["id,a", "0,1"]))
        assert "one harness" in cli.refusal(log, cli.write("p.jsonl", promptfoo_rows([True])))
        assert "column of a table" in cli.refusal(log, "--value", "x")
        other = cli.write("b.json", inspect_log([["C"]], model="b", scorer="exact"))
        assert "measure different things" in cli.refusal(log, other)


class TestManifest:
    @staticmethod
    def rows(cli):
        """Of a split that keeps each two examples of a passage together."""
        lines = [f"Q{at},p{at // 2},What is {at}?" for at in range(60)]
        cli.write("data.csv", ["qid,passage,question", *lines])
        cli.run("split", "data.csv", "-o", "split", "--id", "qid", "--cluster", "passage")
        docs = pl.read_csv("split/sealed/data.csv").to_dicts()
        return [row | {"doc": doc} for row, doc in zip(lm_eval_rows([1] * 60), docs, strict=False)]

    def test_its_clusters_and_absent_rows_count(self, cli):
        rows, sealed = self.rows(cli), ("out", "--manifest", "split/manifest.json")
        write_lm_eval(cli, "out", {"quiz": rows})
        assert figures(cli.certify(*sealed)) == (len(rows) // 2, 1)
        for size in (len(rows), len(rows) - 2):  # whether or not the log knows of them
            write_lm_eval(cli, "out", {"quiz": rows[:-2]}, sizes={"quiz": size})
            cli.refusal(*sealed)
            certificate = cli.certify(*sealed, *WORST)
            assert certificate["empirical_risk"] == pytest.approx(2 / len(rows))

    def test_equal_inputs_count_once_and_hide_no_tuning_row(self, cli):
        def write(ids):
            log = inspect_log([["C"]] * len(ids))
            for at, (sample, own) in enumerate(zip(log["samples"], ids, strict=True)):
                sample |= {"input": f"item {at // 4}", "metadata": {"qid": own}}
            return cli.write("a.json", log), "--manifest", "split/manifest.json"

        ids = [row["doc"]["qid"] for row in self.rows(cli)]
        assert cli.certify(*write(ids))["n"] == math.ceil(len(ids) / 4)
        ids[1] = pl.read_csv("split/tune/data.csv")["qid"][0]
        assert "1 tuning row" in cli.refusal(*write(ids), *WORST)


class TestPooling:
    @pytest.mark.parametrize("tasks", [("quiz", "quiz_cot"), ("bbh_few", "bbh_zero", "bbh_cot")])
    def test_a_suite_that_asks_everything_again(self, cli, tasks):
        write_lm_eval(cli, "out", dict.fromkeys(tasks, lm_eval_rows([1] * 18 + [0] * 2)))
        assert "ask the same questions" in cli.refusal("out", "--task", "*")
        assert figures(cli.certify("out", "--task", "*", "--files", "parts")) == (20, 0.9)
        assert cli.warnings == ()
        rivals = cli.certify("out", "--task", "*", "--files", "candidates")
        assert rivals["upper"] == pytest.approx(exact_limit(2, 20, len(tasks)))

    @pytest.mark.parametrize(("whole", "subset"), [("main", "diamond"), ("all", "hard")])
    def test_a_subset_counts_once(self, cli, whole, subset):
        rows = lm_eval_rows([1] * 20)
        again = [row | {"doc_id": at, "acc": 0} for at, row in enumerate(rows[12:])]
        write_lm_eval(cli, "out", {whole: rows, subset: again})
        assert figures(cli.certify("out", "--task", "*")) == (20, 0.8)
        assert ["share 8 questions" in each for each in cli.warnings] == [True]

    def test_so_does_a_question_that_one_of_them_asks_twice(self, cli):
        tasks = {name: lm_eval_rows([1] * 30, about=name) for name in ("law", "art")}
        for row in (*tasks["law"][:2], tasks["art"][0]):
            row["doc"] = {"q": "again"}
        write_lm_eval(cli, "out", tasks)
        assert cli.certify("out", "--task", "*")["n"] == 58

    def test_a_subset_whose_choices_were_shuffled_is_refused(self, cli):
        tasks = {"main": lm_eval_rows([1] * 30), "diamond": lm_eval_rows([1] * 12)}
        for row in tasks["diamond"]:
            row["doc"]["answer"] = "B"
        write_lm_eval(cli, "out", tasks)
        assert "seem to ask the same" in cli.refusal("out", "--task", "*")
        assert cli.certify("out", "--task", "*", *INDEPENDENT)["n"] == 42
        assert cli.certify("out", "--task", "*", "--id", "q")["n"] == 30

    def test_so_is_a_prompt_written_into_the_inputs(self, cli):
        for task in ("plain", "cot"):
            log = inspect_log(GOOD, task=task, about=task)
            for sample in log["samples"]:
                sample["target"] = str(sample["id"] ** 2)
            cli.write(f"logs/{task}.json", log)
        assert "seem to ask the same" in cli.refusal("logs", "--task", "*")
        assert (cli.certify("logs", "--id", "id")["n"], cli.names) == (
            20,
            ("task=cot", "task=plain"),
        )

    def test_other_tasks_are_pooled_only_when_asked(self, cli):
        for task in ("law", "art"):
            cli.write(f"logs/{task}.json", inspect_log(GOOD, task=task, about=task))
        assert "Choose one with --task" in cli.refusal("logs")
        assert (figures(cli.certify("logs", "--task", "*")), cli.warnings) == ((40, 0.9), ())


class TestNames:
    @pytest.mark.parametrize(
        ("one", "other", "names"),
        [
            (
                {"task_args": {"prompt": "cot", "n": 1}},
                {"task_args": {"prompt": "plain", "n": 1}},
                None,
            ),
            ({"task_args": {"k": 5}}, {}, ("k=5", "k=default")),
            ({"task": "few"}, {"task": "zero"}, ("task=few", "task=zero")),
            ({"model_generate_config": {"top_k": 1}}, {}, ("top_k=1", "top_k=default")),
        ],
    )
    def test_runs_are_named_by_what_differs(self, cli, one, other, names):
        names = names or ("prompt=cot", "prompt=plain")
        cli.write("logs/z.eval", inspect_archive(inspect_log(GOOD, **one)))
        cli.write("logs/a.eval", inspect_archive(inspect_log(POOR, **other)))
        assert cli.certify("logs")["upper"] == pytest.approx(exact_limit(2, 20, candidates=2))
        assert (cli.names, cli.warnings) == (names, ())
        by_name = compare(cli, "logs", "--baseline", names[1], "-o", "c.json")
        assert (by_name["predictor"]["name"], by_name["upper"] < 0) == (names[0], True)
        assert compare(cli, "logs", "--baseline", "./logs/a.eval") == by_name
        assert riskcert.compare(riskcert.read("logs"), baseline=Path("logs/a.eval")).upper < 0
        assert cli.run("verify", "c.json", "--data", "logs").exit_code == 0
        assert cli.run("compare", "logs", "--baseline", "logs").exit_code == 2

    def test_a_prompt_in_the_solver(self, cli):
        for name, text in {"a": "Be\nbrief.", "b": "Think first."}.items():
            plan = {"steps": [{"solver": "system_message", "params": {"template": text}}]}
            cli.write(f"logs/{name}.json", inspect_log(GOOD) | {"plan": plan})
        compare(cli, "logs", "--baseline", "logs/a.json")
        assert [re.sub("[0-9a-f]{6}", "", each) for each in cli.names] == ["template=#"] * 2

    def test_models_prompts_and_reruns_together(self, cli):
        runs = {"a": "x cot", "b": "x cot", "c": "x plain", "d": "y cot"}
        for name, (model, prompt) in zip(runs, map(str.split, runs.values()), strict=True):
            cli.write(f"logs/{name}.json", inspect_log(GOOD, model=model, task_args={"p": prompt}))
        cli.certify("logs")
        assert cli.names == ("x (p=cot) (a)", "x (p=cot) (b)", "x (p=plain)", "y")

    def test_settings_of_one_task_do_not_cut_up_a_pooled_candidate(self, cli):
        for folder, task, k in [("old", "a", 1), ("old", "b", 3), ("new", "a", 2), ("new", "b", 3)]:
            log = inspect_log(GOOD, task=task, about=task, task_args={"k": k})
            cli.write(f"logs/{folder}/{task}.json", log)
        assert (cli.certify("logs", "--task", "*")["n"], cli.names) == (40, ("m (new)", "m (old)"))

    def test_a_secret_stays_out_of_names(self, cli):
        for name in "ab":
            arguments = {"judge_api_key": name * 9, "max_tokens": ord(name)}
            cli.write(f"logs/{name}.json", inspect_log(GOOD, task_args=arguments))
        cli.certify("logs")
        assert cli.names == ("max_tokens=97", "max_tokens=98")

    @pytest.mark.parametrize(
        "settings",
        [
            lambda secret: {"db_pwd": secret},
            lambda secret: {"Authorization": secret},
            lambda secret: {"judge": f"sk-{secret}"},
            lambda secret: {"server": f"postgres://me:{secret}@db.example/x"},
            lambda secret: {"data": f"/home/{secret}/set.jsonl"},
            lambda secret: {"data": f"C:\\Users\\{secret}"},
            lambda secret: {"system": f"You work for {secret}."},
            lambda secret: {"extra": {"api_key": secret, "top_k": 1}},
            lambda secret: {"extra": {"stop": [secret]}},
        ],
    )
    def test_no_setting_leaks(self, cli, settings):
        for name in "ab":
            cli.write(f"logs/{name}.json", inspect_log(GOOD, task_args=settings(f"private{name}")))
        certificate = compare(cli, "logs", "--baseline", "logs/a.json", "-o", "c.json")
        assert ("private" in json.dumps(certificate), len(set(cli.names))) == (False, 2)
        assert cli.run("verify", "c.json", "--data", "logs").exit_code == 0

    @pytest.mark.parametrize(
        ("model", "name"),
        [
            ("hf//home/private/models/tuned", "hf/tuned"),
            ("/mnt/private disk/tuned", "tuned"),
            ("D:\\private\\tuned", "tuned"),
            ("__home__private__tuned", "tuned"),
            ("https://me:private@llm.example/v1?key=private", "llm.example"),
            ("local,api_key=private", "local,api_key=hidden"),
            ("meta-llama/Llama-3.1-8B:free", None),
            ("vertex/claude-3@20240229", None),
        ],
    )
    def test_nor_does_the_name_of_a_model_or_task(self, cli, model, name):
        path = cli.folder / cli.write("a.json", inspect_log(GOOD, model=model, task=model))
        certificate = cli.certify(path, "--only", path, "-o", "c.json")
        assert cli.names == (name or model,) == riskcert.read(path, only=model).names
        assert not re.search(f"private|{cli.folder.name}", json.dumps(certificate))
        assert cli.run("verify", "c.json", "--data", path).exit_code == 0

    def test_models_whose_paths_end_alike_stay_apart(self, cli):
        for task in ("law", "art"):
            log = inspect_log(GOOD, model=f"/runs/{task}/final", task=task, about=task)
            cli.write(f"logs/{task}.json", log)
        assert "'final #" in cli.refusal("logs", "--task", "*")

    @pytest.mark.parametrize(
        ("provider", "label", "name"),
        [
            ("p", "Careful, with examples", r"\[p\] Careful, with examples"),
            ("p", "You are private. {{q}}", r"\[p\] prompt #\w+"),
            ("p", "/private/a.txt: Say private {{q}}", r"\[p\] a.txt #\w+"),
            ("file:///private/model.py", "ask", r"\[model.py\] ask"),
            ("https://llm.example/private", "ask", r"\[llm.example\] ask"),
            ("exec: run --key private", "ask", r"\[exec #\w+\] ask"),
        ],
    )
    def test_nor_does_a_prompt_or_provider(self, cli, provider, label, name):
        own = {"provider": {"id": provider}, "prompt": {"label": label}}
        cli.write("a.jsonl", [promptfoo_rows([True])[0] | own])
        cli.write("a.csv", [f'q,"[{provider}] {label}",Status,Score', "1,hi,PASS,1"])
        for path in ("a.jsonl", "a.csv"):
            assert "private" not in json.dumps(cli.certify(path, "--only", f"[{provider}] {label}"))
            assert re.fullmatch(name, *cli.names)

    def test_runs_of_lm_eval(self, cli):
        write_lm_eval(cli, "out/first", {"quiz": lm_eval_rows([1, 1])})
        write_lm_eval(cli, "out/second", {"quiz": lm_eval_rows([0, 1])})
        assert cli.certify("out")["predictor"]["name"] == "m (first)"
        write_lm_eval(cli, "out/first", {"quiz": lm_eval_rows([1, 1])}, **{"n-shot": {"quiz": 5}})
        for baseline in ("out/second", f"out/second/results_{STAMP}.json"):
            certificate = compare(cli, "out", "--baseline", baseline)
            assert certificate["predictor"]["name"] == "num_fewshot=5"

    def test_only_names_the_candidates(self, cli):
        for prompt, values in {"cot": GOOD, "cot2": POOR, "broken": [[None], ["C"]]}.items():
            cli.write(f"logs/{prompt}.json", inspect_log(values, task_args={"prompt": prompt}))
        assert "1 crashed" in cli.refusal("logs")
        both = cli.certify("logs", "--only", "prompt=cot*", "-o", "c.json")
        assert both["upper"] == pytest.approx(exact_limit(2, 20, candidates=2))
        assert cli.run("verify", "c.json", "--data", "logs").exit_code == 0
        table = riskcert.read("logs", only="logs/cot.json")
        assert table.columns.used == table.names == ("prompt=cot",)
        assert table.columns.left_out == ("prompt=broken", "prompt=cot2")
        assert "none of the candidates" in cli.refusal("logs", "--only", "plain")
