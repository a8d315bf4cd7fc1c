"""What readers are told of slices, requirements and comparisons, and the exit status."""

import json
import re
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import riskcert
from riskcert import report
from riskcert.cli.app import app
from tests.api.results import long, protocol, wide
from tests.api.test_protocols import TEXT


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "protocol.toml").write_text(TEXT)
    long().write_csv("bad.csv")
    long(drop=-0.05).write_csv("good.csv")
    return tmp_path


def command(line):
    return CliRunner().invoke(app, line.split())


def test_the_command_exits_with_the_verdict_and_its_certificate_replays(folder):
    assert command("gate protocol.toml good.csv").exit_code == 0
    failed = command("gate protocol.toml bad.csv --json -o bad.json")
    assert (failed.exit_code, json.loads(failed.stdout)["gate"]["passed"]) == (1, False)
    assert "requirement 2: score for new minus current, in each language (on ja," in failed.stderr
    assert command("verify bad.json --data bad.csv").exit_code == 0
    assert command("verify bad.json --data good.csv").exit_code == 1
    assert command("report bad.json -o page.html --max-risk 1").exit_code == 2
    assert command("gate protocol.toml good.csv -o protocol.toml").exit_code == 2
    assert (folder / "protocol.toml").read_text() == TEXT


def test_a_refusal_names_a_key_of_the_protocol_and_no_flag(folder):
    long().head(2999).write_csv("short.csv")
    refused = command("gate protocol.toml short.csv")
    assert (refused.exit_code, 'missing = "worst"' in refused.stderr) == (2, True)


def test_the_flags_reach_the_reader_on_its_first_pass(folder):
    lines = ["id,language,new", *(f"{at},{each},1" for at in range(50) for each in ("en", "ja"))]
    (folder / "translated.csv").write_text("\n".join(lines))
    result = command("certify translated.csv --scores --by language --min-score 0.9 --json")
    assert (result.exit_code, json.loads(result.stdout)["n"]) == (0, 50)


@pytest.mark.parametrize("format", ["html", "markdown", "summary"])
def test_every_page_says_that_the_own_bounds_are_no_claims(format):
    sliced = {"candidate": "new", "by": "language", "min_score": 0.6}
    for certificate in (
        riskcert.gate(protocol(sliced), wide()),
        riskcert.certify(scores=wide(), by="language", min_score=0.6, require="new"),
    ):
        page = report.render(certificate, format)
        assert "but is no claim" in page
        assert "0.7115" in page  # Japanese, on the sample


def test_junit_has_a_case_for_each_requirement_and_the_assertion_says_why(folder):
    certificate = riskcert.gate("protocol.toml", "bad.csv")
    suite = ElementTree.fromstring(report.render(certificate, "junit")).find("testsuite")
    failed = [case.find("failure") is not None for case in suite.iter("testcase")]
    assert failed == [False, True, False, True, False]
    assert (suite.get("tests"), suite.get("failures")) == ("5", "2")
    good = riskcert.gate("protocol.toml", "good.csv")
    report.assert_passed(good)
    names = [re.findall(r'" name="(.*?)"', report.render(c, "junit")) for c in (certificate, good)]
    assert names[0] == names[1]
    with pytest.raises(AssertionError, match=r"(?s)Gate failed.*↳ ja +319 +-0.1035 .* ✗"):
        report.assert_passed(certificate)
    with pytest.raises(riskcert.InputError, match="no gate"):
        report.assert_passed(riskcert.certify([0, 1]))
