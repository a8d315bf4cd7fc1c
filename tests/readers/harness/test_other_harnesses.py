"""HELM, EvalPlus, Terminal-Bench, DeepEval and OpenAI evals."""

import json

import pytest

from tests.readers.harness.logs import WORST, exact_limit, figures


def write_helm(cli, folder, values, *, model="m", subject="law", method="joint", size=None):
    """`values` has a list of trials for each instance. One more instance is in another split."""

    def stat(name, mean, split="test", **more):
        return {"name": {"name": name, "split": split, **more}, "mean": mean}

    typos = {"perturbation": {"name": "typos"}}
    entries = [
        {"instance_id": f"id{at}", "train_trial_index": trial}
        | {
            "stats": [
                stat("num_bytes", 7),
                stat("exact_match", value),
                stat("exact_match", 0, **typos),
            ]
        }
        for at, trials in enumerate(values)
        for trial, value in enumerate(trials)
    ]
    entries.append(entries[0] | {"instance_id": "v", "stats": [stat("exact_match", 0, "valid")]})
    entries.append(entries[0] | typos | {"stats": [stat("exact_match", 0)]})
    spec = {
        "name": f"exam:subject={subject},method={method},model={model}",
        "scenario_spec": {"args": {"subject": subject}},
        "adapter_spec": {"model": model, "method": method},
    }
    cli.write(f"{folder}/run_spec.json", spec)
    cli.write(f"{folder}/stats.json", json.dumps([stat("num_instances", size or len(values))]))
    return cli.write(f"{folder}/per_instance_stats.json", json.dumps(entries))


class TestHelm:
    def test_trials_are_repeats_of_the_test_split(self, cli):
        write_helm(cli, "run", [[1, 1], [1, 0]])
        assert (figures(cli.certify("run")), cli.names, cli.warnings) == ((2, 0.75), ("m",), ())
        assert figures(cli.certify("run", "--filter", "valid")) == (1, 0)

    def test_methods_are_candidates_and_subjects_are_tasks(self, cli):
        for subject in ("law", "art"):
            for method in ("joint", "separate"):
                write_helm(
                    cli, f"runs/{subject}{method}", [[1]] * 3, subject=subject, method=method
                )
        assert "'exam:subject=art'" in cli.refusal("runs")
        assert cli.certify("runs", "--task", "exam:*")["n"] == 6
        assert cli.names == ("method=joint", "method=separate")

    def test_what_is_lacking(self, cli):
        path = write_helm(cli, "run", [[1], [None]], size=5)
        assert "1 unscored, 3 rows are missing" in cli.refusal(path)
        (cli.folder / "run/run_spec.json").unlink()
        assert "run_spec.json beside it" in cli.refusal(path)


class TestEvalPlus:
    STATUSES = (("pass", "pass"), ("pass", "timeout"), ("fail", "pass"), ("timeout", "fail"))

    @pytest.mark.parametrize("is_old", [False, True])
    def test_plus_needs_both(self, cli, is_old):
        old = {"pass": "success", "fail": "failed", "timeout": "timed out"}
        tasks = {
            f"Code/{at}": {"nfiles": 1, "base": [[old[base], []]], "plus": [[old[plus], []]]}
            if is_old
            else [{"base_status": base, "plus_status": plus}]
            for at, (base, plus) in enumerate(self.STATUSES)
        }
        path = cli.write("small_eval_results.json", {"eval": tasks})
        assert "'base', 'plus'" in cli.refusal(path)
        assert figures(cli.certify(path, "--metric", "base")) == (4, 0.5)
        assert figures(cli.certify(path, "--metric", "plus")) == (4, 0.25)
        assert (cli.names, cli.warnings) == (("small",), ())

    @pytest.mark.parametrize("key", ["base_status", "status"])
    def test_generations_are_repeats(self, cli, key):
        def generations(*statuses):
            return [{"task_id": "", key: each, "plus_status": None} for each in statuses]

        tasks = {"T/0": generations("pass", "fail"), "T/1": generations("pass")}
        assert figures(cli.certify(cli.write("a.json", {"eval": tasks}))) == (2, 0.75)
        assert "1 unscored" in cli.refusal(cli.write("a.json", {"eval": tasks | {"T/2": []}}))
        tasks["T/1"] = generations("skipped")
        assert "'skipped' is unknown" in cli.refusal(cli.write("a.json", {"eval": tasks}))


class TestTerminalBench:
    @staticmethod
    def results(**tasks):
        trials = [
            {"id": f"{task}{at}", "task_id": task, "is_resolved": each}
            for task, verdicts in tasks.items()
            for at, each in enumerate(verdicts)
        ]
        resolved = [each["task_id"] for each in trials if each["is_resolved"]]
        return {
            "results": trials,
            "resolved_ids": resolved,
            "accuracy": len(resolved) / len(trials),
        }

    @pytest.mark.parametrize(("trials", "score"), [([True], 0.5), ([True, False], 0.25)])
    def test_it_is_not_taken_for_swebench(self, cli, trials, score):
        cli.write("agent/results.json", self.results(zip=trials, grep=[False] * len(trials)))
        assert (figures(cli.certify("agent")), cli.warnings) == ((2, score), ())
        assert cli.names == ("agent",)

    def test_errors_and_trials_that_never_ran_are_missing(self, cli):
        cli.write("run/results.json", self.results(a=[True, None]))
        cli.write("run/run_metadata.json", {"task_ids": ["a", "b"], "n_attempts": 2})
        assert "1 crashed, 2 not run" in cli.refusal("run/results.json")
        assert (figures(cli.certify("run", *WORST)), cli.warnings) == ((2, 0.25), ())


class TestDeepEval:
    @staticmethod
    def case(text, score, *, lower=False, error=None):
        success = (score < 0.5) == lower and not error
        judged = {"name": "Bias", "threshold": 0.5, "score": score, "success": success}
        return {"name": "test_case_0", "input": text, "success": success} | {
            "metricsData": [judged | {"error": error, "evaluationModel": "judge"}]
        }

    def write(self, cli, folder, cases, **more):
        passed = sum(each["success"] for each in cases)
        run = {"testCases": cases, "testPassed": passed, "testFailed": len(cases) - passed, **more}
        return cli.write(f"{folder}/.deepeval/.latest_test_run.json", {"testRunData": run})

    def test_cases_are_known_by_their_input(self, cli):
        cases = [self.case("a", 1), self.case("a", 0), self.case("b", 1)]
        first = self.write(cli, "old", cases, hyperparameters={"prompt": "short", "k": 1})
        assert (figures(cli.certify(first)), cli.names, cli.warnings) == ((2, 0.75), ("old",), ())
        cli.certify(first, self.write(cli, "new", cases[::-1]))
        assert cli.names == ("new", "old")

    @pytest.mark.parametrize(("lower", "risk"), [(True, 0.25), (False, 0.75)])
    def test_the_verdicts_show_a_metrics_direction(self, cli, lower, risk):
        path = self.write(cli, "run", [self.case("a", 0.25, lower=lower)])
        assert cli.certify(path, "--metric", "Bias")["empirical_risk"] == risk
        assert cli.warnings == ()

    def test_conversations_count_and_a_judges_crash_is_missing(self, cli):
        talk = self.case("", 1) | {"turns": [{"role": "user", "content": "Hello"}]}
        cases = [self.case("a", 1), self.case("b", 0, error="rate limit")]
        path = self.write(cli, "run", cases, conversationalTestCases=[talk], testPassed=2)
        assert "1 crashed" in cli.refusal(path)
        assert (figures(cli.certify(path, *WORST)), cli.warnings) == ((3, 0.66667), ())


class TestOpenAiEvals:
    @staticmethod
    def events(name, matches, report):
        lines = [{"spec": {"completion_fns": [name], "eval_name": f"{name}.dev.v0"}}, *report]
        for at, verdicts in enumerate(matches):
            sample = {"sample_id": f"{name}.dev.{at}"}
            lines.append(sample | {"type": "sampling", "data": {"sampled": ["a"]}})
            lines += [sample | {"type": "match", "data": {"correct": each}} for each in verdicts]
        return lines

    @pytest.mark.parametrize("name", ["sums", "capitals"])
    def test_a_samples_events_are_not_repeats(self, cli, name):
        report = [{"final_report": {"accuracy": 0.75}}]
        cli.write("log.jsonl", self.events(name, [[True]] * 3 + [[False]], report))
        assert cli.certify("log.jsonl")["upper"] == pytest.approx(exact_limit(1, 4))
        assert (cli.names, cli.warnings) == ((name,), ())
        assert "as the harness reports" in cli.notes

    def test_a_run_that_did_not_finish(self, cli):
        cli.write("log.jsonl", self.events("m", [[True], [True, False], []], []))
        assert "1 unscored" in cli.refusal("log.jsonl")
        assert figures(cli.certify("log.jsonl", *WORST)) == (3, 0.33333)
        assert ["no final report" in each for each in cli.warnings] == [True]
