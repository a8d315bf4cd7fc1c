import pytest

from tests.readers.harness.logs import COMPLETE, WORST, exact_limit, figures, swebench_report

REPOSITORIES = pytest.mark.parametrize("repository", ["a__x", "big-org__some-tool"])


def test_a_report(cli):
    lists = {"resolved_ids": ["a__x-1"], "empty_patch_ids": ["a__x-2"], "error_ids": ["b__y-1"]}
    cli.write("r.json", swebench_report(**lists))
    assert "1 crashed" in cli.refusal("r.json")
    assert (figures(cli.certify("r.json", *WORST)), cli.warnings) == ((3, 0.33333), ())
    assert figures(cli.certify("r.json", *WORST, "--cluster", "repo")) == (2, 0.25)


@REPOSITORIES
def test_failures_of_the_infrastructure_are_not_the_models(cli, repository):
    ids = [f"{repository}-{at}" for at in range(40)]
    old = swebench_report(resolved_ids=ids[:5], unresolved_ids=ids[5:], infra_failure_ids=ids[5:])
    cli.write("runs/old.json", old)
    cli.write("runs/new.json", swebench_report(resolved_ids=ids))
    assert "35 failed in the infrastructure" in cli.refusal("runs")
    assert cli.run("compare", "runs", "--baseline", "old", *WORST, "--max-risk", 0).exit_code == 1


@REPOSITORIES
@pytest.mark.parametrize("layout", ["map", "folders"])
def test_reports_of_instances_need_the_tasks(cli, repository, layout):
    ids = [f"{repository}-{at}" for at in range(10)]
    reports = {each: {"resolved": each != ids[0], "cost": 2} for each in ids[:6]}
    if layout == "map":
        cli.write("logs/agent.json", reports)
    else:
        for each in reports:
            cli.write(f"logs/run/agent/{each}/report.json", {each: reports[each]})
    assert "list of tasks" in cli.refusal("logs")
    assert (figures(cli.certify("logs", *COMPLETE)), cli.names) == ((6, 0.83333), ("agent",))
    assert "4 without a report" in cli.refusal("logs", cli.write("tasks.txt", ids))
    assert cli.certify("logs", "tasks.txt", *WORST)["upper"] == pytest.approx(exact_limit(5, 10))
    assert cli.warnings == ()


def test_an_instances_folder_without_a_report_is_missing(cli):
    cli.write("agent/a-1/report.json", {"a-1": {"resolved": True}})
    cli.write("agent/a-2/run_instance.log", "The image did not build.")
    assert "1 without a report" in cli.refusal("agent")


def test_a_leaderboard_entry_needs_the_tasks(cli):
    path = cli.write("agent/results/results.json", {"resolved": ["a-1"], "no_logs": []})
    assert "list of tasks" in cli.refusal(path)
    certificate = cli.certify(path, cli.write("tasks.txt", ["a-1", "a-2", "a-3", "a-4"]))
    assert (figures(certificate), certificate["predictor"]["name"]) == ((4, 0.25), "agent")
    assert "'a-1'" in cli.refusal(path, cli.write("others.txt", ["b-1"]))
    assert cli.certify(path, cli.write("t.csv", ["repo,instance_id", "a,a-1", "a,a-2"]))["n"] == 2


@pytest.mark.parametrize("path", ["{}/eval/report.json", "all/{}/out/results/results.json"])
def test_runs_are_named_by_the_folders_that_differ(cli, path):
    paths = [cli.write(path.format(run), {"resolved": [], "generated": []}) for run in ("x", "y")]
    cli.certify(*paths, cli.write("tasks.txt", ["a-1"]))
    assert cli.names == ("x", "y")
