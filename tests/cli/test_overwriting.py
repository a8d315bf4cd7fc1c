"""--output replaces a certificate by a certificate, a report by a report, and nothing else."""

from pathlib import Path

import pytest

import riskcert


@pytest.fixture(autouse=True)
def _saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("losses.csv").write_text("id,a\n" + "".join(f"{at},{at % 5 == 0:d}\n" for at in range(50)))
    riskcert.certify([0, 1, 0, 0], max_risk=0.99).save("earlier.json")


@pytest.mark.parametrize(
    "text", ["my notes", '{"format_version": 2, "mine": true}', "<!-- riskcert report -->"]
)
def test_a_certificate_replaces_no_other_file_and_says_so_before_reading(run, text):
    Path("notes.json").write_text(text)
    result = run("certify", "absent.csv", "--losses", "-o", "notes.json")
    assert (result.exit_code, Path("notes.json").read_text()) == (2, text)
    assert "would be lost" in result.stderr


@pytest.mark.parametrize("name", ["earlier.json", "empty.json"])
def test_a_certificate_replaces_a_certificate_or_an_empty_file(run, name):
    Path("empty.json").touch()
    assert run("certify", "losses.csv", "--losses", "-o", name).exit_code == 0
    assert riskcert.load(name).n == 50


@pytest.mark.parametrize("format", ["html", "markdown", "summary", "junit"])
def test_a_report_replaces_a_report_but_not_notes_that_quote_one(run, format):
    command = "report", "earlier.json", "--format", format, "-o", "out"
    assert [run(*command).exit_code for _ in range(2)] == [0, 0]
    notes = b"# Release notes\n\n" + Path("out").read_bytes()
    Path("out").write_bytes(notes)
    assert (run(*command).exit_code, Path("out").read_bytes()) == (2, notes)
