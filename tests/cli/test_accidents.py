"""No accident destroys an input, or passes for a failed gate."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TABLE = "id,a\n" + "".join(f"{at},{int(at % 5 == 0)}\n" for at in range(50))


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs/deep").mkdir(parents=True)
    Path("runs/deep/t.csv").write_text(TABLE, encoding="utf-8")
    return Path("runs/deep/t.csv")


def launch(*words, before="", **streams):
    script = f"{before}\nfrom riskcert.cli import main\nmain()"
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
    return subprocess.run([sys.executable, "-c", script, *words], text=True, check=False, **streams)


@pytest.mark.parametrize("source", ["runs", ".", "runs/*", "runs/**/*.csv", "runs/deep/t.csv"])
def test_output_never_replaces_an_input(run, table, source):
    result = run("certify", source, "--losses", "-o", table)
    assert (result.exit_code, table.read_text(encoding="utf-8")) == (2, TABLE)
    assert "would be lost" in result.stderr


def test_nor_one_that_a_folder_links_to(run, table):
    Path("links").mkdir()
    Path("links/u.csv").symlink_to(table.absolute())
    assert "would be lost" in run("compare", "links", "--baseline", "a", "-o", table).stderr


@pytest.mark.parametrize("command", ["certify", "monitor"])
def test_nor_one_on_standard_input(table, command):
    with table.open() as redirected:
        result = launch(command, "-", "--losses", "-o", table, stdin=redirected)
    assert (result.returncode, table.read_text(encoding="utf-8")) == (2, TABLE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_certificate_does_not_block_its_folder(run, encoding):
    saved = Path("runs/c.json")
    assert run("certify", "runs", "--losses", "-o", saved).exit_code == 0
    saved.write_text(saved.read_text(encoding="utf-8"), encoding=encoding)
    assert run("verify", saved, "--data", "runs").exit_code == 0
    assert run("certify", "runs", "--losses", "--delta", 0.01, "-o", saved).exit_code == 0
    assert json.loads(saved.read_text(encoding="utf-8"))["delta"] == 0.01


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        ("stdout", "certify runs --losses"),
        ("stdout", "certify runs --losses --json"),
        ("stdout", "--help"),
        ("stderr", "certify absent.csv"),
    ],
)
def test_a_closed_pipe_is_neither_success_nor_a_failed_gate(stream, words):
    reader, writer = os.pipe()
    os.close(reader)
    result = launch(*words.split(), **{stream: writer})
    os.close(writer)
    assert result.returncode not in (0, 1)
    assert "Traceback" not in (result.stderr or "")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("MemoryError", "out of memory"),
        ("ZeroDivisionError", "Traceback"),
        ("BaseException", "Traceback"),
        ("EOFError", ""),
    ],
)
def test_a_crash_is_not_a_failed_gate(fault, words):
    before = (
        "import riskcert.cli.app\n"
        f"def crash(*arguments): raise {fault}\n"
        "riskcert.cli.app.check_output = crash"
    )
    result = launch("certify", "runs", "--losses", before=before)
    assert result.returncode == 2
    assert words in result.stderr


def test_a_failed_gate_still_exits_1():
    assert launch("certify", "runs", "--losses", "--max-risk", "0.1").returncode == 1
