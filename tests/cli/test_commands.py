import errno
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from scipy.stats import beta

import riskcert


def write_column(name, errors, n, header="model"):
    Path(name).write_text(f"{header}\n" + "1\n" * errors + "0\n" * (n - errors), encoding="utf-8")
    return name


@pytest.mark.parametrize(
    ("errors", "n", "upper", "status"), [(3, 20, 0.343664, 1), (150, 1000, 0.173658, 0)]
)
def test_the_gate_sets_the_exit_status_and_the_certificate_is_kept(run, errors, n, upper, status):
    table = write_column("t.csv", errors, n)
    result = run("certify", table, "--losses", "--max-risk", 0.2, "--json", "-o", "c.json")
    assert result.exit_code == status
    assert json.loads(result.stdout)["upper"] == pytest.approx(upper, abs=1e-6)
    assert Path("c.json").read_text(encoding="utf-8") == result.stdout


def test_printed_figures_round_away_from_the_claim(run):
    table = write_column("t.csv", 7, 100)  # the limits are 0.127458... and, two-sided, 0.028605...
    losses = run("certify", table, "--losses").stdout
    assert "true error rate of the candidate model is at most 0.1275." in losses
    assert "0.0700" in losses
    assert "between 0.0286 and 0.1390" in run("certify", table, "--losses", "--two-sided").stdout
    scores = run("certify", write_column("s.csv", 93, 100), "--scores", "--min-score", 0.8725)
    assert "true accuracy of the candidate model is at least 0.8725." in scores.stdout
    assert scores.exit_code == 0
    assert run("certify", "s.csv", "--scores", "--min-score", 0.8726).exit_code == 1


def test_names_stay_text_on_the_terminal(run):
    table = write_column("t.csv", 1, 30, header="[red]a[/b]\x1b[2J:smile:")
    shown = run("certify", table, "--losses").stdout
    assert "[red]a[/b]\\x1b[2J:smile:" in shown
    assert "\x1b" not in shown


def test_prior_and_posterior_files(run):
    Path("t.csv").write_text("a,b\n" + "0,1\n1,0\n0,0\n0,0\n" * 50)
    Path("prior.csv").write_text("name,weight\nb,0.25\na,0.75\n")
    Path("posterior.json").write_text('{"a": 0.5, "b": 0.5}')
    result = run(
        "certify",
        "t.csv",
        "--losses",
        "--prior",
        "prior.csv",
        "--posterior",
        "posterior.json",
        "--json",
    )
    assert json.loads(result.stdout)["kl"] == pytest.approx(0.5 * math.log(4 / 3))


@pytest.mark.parametrize(
    ("content", "flags", "mentions"),
    [
        ("a,b\n1,0\n7,1\n", ["--losses"], ["7", "'a'"]),
        ("a,b\n1,0\n0,-1\n", ["--losses"], ["-1", "'b'"]),
        ("a,b\n1,0\n0,inf\n", ["--losses"], ["inf", "'b'"]),
        ("a,b\n1,0\n0,maybe\n1,1\n", ["--losses"], ["maybe", "'b'"]),
        ("a,b\n1,0\n0,NaN\n", ["--losses"], ["--missing worst", "'b'"]),
        ("a,b\n1,0\n0,\n", ["--losses"], ["--missing worst", "'b'"]),
        ("a,b\n", ["--losses"], ["t.csv"]),
        ("a,b\n1,0\n", [], ["--scores", "--losses"]),
        ("a,b\n1,0\n", ["--losses", "--delta", "1"], ["delta"]),
        ("a,b\n1,0\n", ["--losses", "--prior", "absent.csv"], ["absent.csv"]),
        ("a,b\n1,0\n", ["--losses", "--min-score", "0.5"], ["--max-risk"]),
        ("a,b\n1,0\n", ["--losses", "--max-risk", "nan"], ["finite"]),
        ("a,b\n1,0\n", ["absent.csv", "--losses"], ["absent.csv"]),
    ],
)
def test_bad_input_exits_2_and_touches_nothing(run, content, flags, mentions):
    Path("t.csv").write_text(content)
    (earlier := riskcert.certify([0, 1])).save("c.json")
    result = run("certify", "t.csv", *flags, "-o", "c.json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert all(word in result.stderr for word in mentions), result.stderr
    assert Path("c.json").read_text("utf-8") == earlier.to_json()


def test_the_output_never_replaces_an_input(run):
    before = Path(write_column("t.csv", 1, 9)).read_text()
    result = run("certify", "t.csv", "--losses", "-o", "./t.csv")
    assert result.exit_code == 2
    assert Path("t.csv").read_text() == before


@pytest.mark.parametrize(
    ("fault", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_full_disk_or_an_interrupt_leaves_the_earlier_file(run, monkeypatch, fault, status):
    def fail(_descriptor):
        raise fault

    write_column("t.csv", 1, 9)
    (earlier := riskcert.certify([0, 1])).save("c.json")
    monkeypatch.setattr(os, "fsync", fail)
    assert run("certify", "t.csv", "--losses", "-o", "c.json").exit_code == status
    assert Path("c.json").read_text("utf-8") == earlier.to_json()
    assert sorted(path.name for path in Path().iterdir()) == ["c.json", "t.csv"]


def test_verify_exit_statuses(run):
    run("certify", write_column("t.csv", 3, 40), "--losses", "-o", "c.json")
    verified = run("verify", "c.json", "--data", "t.csv", "--explain")
    assert verified.exit_code == 0
    assert "Recomputed" in verified.stdout
    assert "Only declared" in verified.stdout
    assert run("verify", "c.json", "--data", write_column("u.csv", 4, 40)).exit_code == 1
    assert run("verify", "c.json", "t.csv").exit_code == 2

    text = Path("c.json").read_text(encoding="utf-8")
    lowered = text.replace(repr(json.loads(text)["upper"]), "0.1")
    for content, status in [(lowered, 1), (text[:-30], 2)]:
        Path("c.json").write_text(content, encoding="utf-8")
        assert run("verify", "c.json").exit_code == status


@pytest.mark.parametrize(
    ("words", "upper", "lower"),
    [
        (["hoeffding", "--lambda", 0.25], 0.16323292909, None),
        (["hoeffding", "--lambda", 0.25, "--two-sided"], 0.16600551781, 0.03399448218),
        (["catoni", "--lambda", 0.5], 0.14320308991, None),
        (["kl", "--two-sided"], 0.15200119518, 0.06036048342),
        (["kl"], 0.15200119518, None),
        (["mcallester"], 0.17645967389, None),
        (["quadratic"], 0.16144293611, None),
        (["thiemann", "--lambda", 0.4], 0.16153801082, None),
        (["exact"], beta.isf(0.05 * math.exp(-5), 101, 900), None),
        (["sub-gaussian", "--variance", 0.25, "--lambda", 0.25], 0.16323292909, None),
        (["second-moment", "--variance", 4, "--lambda", 0.1], 0.3 + (5 + math.log(20)) / 100, None),
        (
            ["sub-gamma", "--variance", 2, "--tail-scale", 5, "--lambda", 0.1],
            0.3 + (5 + math.log(20)) / 100,
            None,
        ),
    ],
)
def test_the_calculator_gives_verifiable_certificates(run, words, upper, lower):
    assert (
        run("bound", *words, "--risk", 0.1, "--kl", 5, "--n", 1000, "-o", "c.json").exit_code == 0
    )
    certificate = riskcert.verify("c.json").certificate
    assert (certificate.upper, certificate.lower) == pytest.approx((upper, lower), abs=1e-9)
    text = Path("c.json").read_text(encoding="utf-8")
    lowered = text.replace(repr(certificate.upper), repr(certificate.upper - 1e-9))
    Path("c.json").write_text(lowered, encoding="utf-8")
    assert run("verify", "c.json").exit_code == 1


@pytest.mark.parametrize(
    "words", [["hoeffding"], ["catoni"], ["sub-gamma", "--variance", 3, "--tail-scale", 40]]
)
def test_the_calculators_grid_does_not_look_at_the_kl(run, words):
    ledgers = []
    for kl in (0, 300):
        run("bound", *words, "--risk", 0.1, "--kl", kl, "--n", 10_000, "-o", "c.json")
        ledgers.append(riskcert.verify("c.json").certificate.ledger)
    assert ledgers[0] == ledgers[1]
    assert len(ledgers[0]) > 1


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("magic", {}),
        ("kl", {"--risk": "nan"}),
        ("kl", {"--risk": 1.5}),
        ("kl", {"--kl": -1}),
        ("kl", {"--n": 0}),
        ("kl", {"--delta": 5}),
        ("kl", {"--variance": 1}),
        ("exact", {"--risk": 0.1234}),
        ("sub-gaussian", {}),
        ("sub-gaussian", {"--variance": 0}),
        ("sub-gamma", {"--variance": 1, "--tail-scale": 2, "--lambda": 0.5}),
    ],
)
def test_the_calculator_refuses_bad_figures(run, name, changes):
    flags = {"--risk": 0.1, "--kl": 1, "--n": 100} | changes
    result = run("bound", name, *(word for pair in flags.items() for word in pair))
    assert (result.exit_code, result.stdout) == (2, "")


def test_a_console_without_greek_letters_still_gets_its_result(tmp_path):
    table = write_column(tmp_path / "t.csv", 1, 30)
    command = [sys.executable, "-m", "riskcert", "certify", table, "--losses"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"at most 0.1486" in shown
