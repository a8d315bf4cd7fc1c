from pathlib import Path
from xml.etree import ElementTree

import pytest

import riskcert
from tests.report.specimens import lowered, specimen


@pytest.fixture
def report(run):
    """`riskcert report` on a certificate of accuracy at least about 0.8."""
    specimen("scores").save("model.json")
    return lambda *words: run("report", "model.json", *words)


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("name", "start"),
    [("r.HTML", "<!DOCTYPE html>"), ("r.md", "<!-- riskcert"), ("r.xml", "<?xml")],
)
def test_the_extension_picks_the_format(report, name, start):
    result = report("-o", name)
    assert (result.exit_code, result.stdout) == (0, "")
    assert Path(name).read_text("utf-8").startswith(start)
    assert files() == ["model.json", name]


@pytest.mark.parametrize(
    ("gate", "tests", "failures"),
    [
        ((), 1, 0),
        (("--min-score", 0.7), 2, 0),
        (("--min-score", 0.88), 2, 1),  # met on the sample, but not certified
        (("--max-risk", 0.3), 2, 0),
        (("--max-risk", 0.1), 2, 1),
    ],
)
def test_the_gate_sets_the_exit_status_and_the_junit_result(report, gate, tests, failures):
    result = report("-o", "r.xml", *gate, "--require", "best")
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert result.exit_code == failures == int(suite.get("failures"))
    assert len(suite.findall("testcase")) == tests == int(suite.get("tests"))
    messages = [failure.get("message") for failure in suite.iter("failure")]
    assert messages == [result.stdout.strip()] * failures


def test_markdown_shows_a_failed_gate(report):
    assert report("-o", "r.md", "--min-score", 0.99).exit_code == 1
    assert "> Gate failed" in Path("r.md").read_text("utf-8")


def test_a_certificate_that_does_not_hold_exits_1_and_writes_nothing(report):
    lowered(specimen("best")).save("model.json")
    result = report("-o", "r.html")
    assert result.exit_code == 1
    assert "does not hold" in result.stderr
    assert files() == ["model.json"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-o", "r.pdf"), "End it in .html"),
        (("-o", "absent/r.md"), "Cannot write"),
        (("-o", "r.md", "--max-risk", 0.1, "--min-score", 0.9), "not both"),
        (("-o", "r.md", "--max-risk", "nan"), "finite"),
        (("-o", "model.json"), "would be lost"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(report, words, message):
    result = report(*words)
    assert result.exit_code == 2
    assert message in result.stderr
    assert files() == ["model.json"]


def test_a_damaged_certificate_leaves_an_earlier_report_as_it_was(report):
    Path("model.json").write_text("{")
    Path("r.md").write_text("earlier")
    assert report("-o", "r.md").exit_code == 2
    assert Path("r.md").read_text() == "earlier"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_the_certificate_is_not_overwritten_under_another_name(report, link):
    before = Path("model.json").read_bytes()
    link(Path("r.md"), "model.json")
    assert report("-o", "r.md").exit_code == 2
    with pytest.raises(riskcert.InputError, match="the certificate itself"):
        riskcert.report.save("model.json", "r.md")
    assert Path("model.json").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "shown"), [("my_model-2.json", "my_model-2.json"), ("a; b`.json", "certificate.json")]
)
def test_the_command_to_paste_names_the_file_only_if_that_is_safe(run, name, shown):
    specimen("tails").save(name)
    run("report", name, "-o", "r.md")
    assert f"```sh\nriskcert verify {shown}\n```" in Path("r.md").read_text("utf-8")
