import gzip
import importlib
import io
import os
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import openpyxl
import pytest

import riskcert
from riskcert.readers import limits
from riskcert.readers.formats import streams
from tests.readers.harness.logs import inspect_archive, inspect_log, swebench_report

zstd = importlib.import_module(
    "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
)


def test_a_long_cell_is_read(cli):
    cli.write("t.csv", ["id,question,a", f'1,"{"word " * 200_000}",1', '2,5" nail,0'])
    assert cli.certify("t.csv", "--losses")["n"] == 2


def test_a_row_past_the_limit(cli, monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", limits.MIB)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1000)
    cli.write("t.csv", ["id,question,a", f"1,{'x' * 2 * limits.MIB},1"])
    assert "over the limit of 1 MiB" in cli.refusal("t.csv", "--losses")


@pytest.mark.parametrize("depth", [limits.JSON_DEPTH, 100_000])
def test_deep_nesting(cli, depth):
    cli.write("t.jsonl", ['{"a": 1, "b": ' + "[" * depth + "]" * depth + "}"] * 2)
    assert "nests deeper" in cli.refusal("t.jsonl", "--losses")


def test_nesting_at_the_limit(cli):
    depth = limits.JSON_DEPTH - 1
    cli.write("t.jsonl", ['{"a": 1, "notes": ' + "[" * depth + "]" * depth + "}"] * 2)
    assert cli.certify("t.jsonl", "--losses")["n"] == 2


def test_expansion(cli, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", limits.MIB)
    cli.write("t.csv.gz", gzip.compress(b"a\n" + b"0\n" * limits.MIB))
    assert "expands past the limit" in cli.refusal("t.csv.gz", "--losses")


@pytest.mark.parametrize("name", ["a.eval", "a.json"])
def test_a_document_past_the_limit(cli, monkeypatch, name):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 500)
    log = inspect_log([["C"]] * 100)
    cli.write(name, inspect_archive(log) if name == "a.eval" else log)
    assert "over the limit" in cli.refusal(name)


def test_a_stray_cell_far_out_in_a_workbook(cli):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("t.xlsx")
    assert "stray cells" in cli.refusal("t.xlsx", "--losses")


def test_a_join_that_is_nearly_empty(cli):
    cli.write("t.csv", ["id,model,loss", *(f"{i},m{i},0" for i in range(6000))])
    assert "nearly all results are missing" in cli.refusal("t.csv", "--losses")


def test_a_log_that_announces_too_much(cli):
    cli.write("r.json", swebench_report(resolved_ids=["a-1"]) | {"total_instances": 10**12})
    assert "announces" in cli.refusal("r.json", "--missing", "worst")


def test_pickled_arrays_are_not_loaded(cli):
    np.save(buffer := io.BytesIO(), np.array([{}], dtype=object))
    assert "NumPy array" in cli.refusal(cli.write("a.npy", buffer.getvalue()), "--losses")


def test_json_lines_are_never_all_in_memory(cli):
    def peak(count):
        lines = (b'{"a":1,"notes":"%s"}\n' % (b"x" * 500)) * count
        cli.write("t.jsonl.zst", zstd.compress(lines))
        tracemalloc.start()
        n = riskcert.certify(scores="t.jsonl.zst").n
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert n == count
        return most

    peak(10)
    assert peak(60_000) < 1.3 * peak(20_000)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_copy_of_standard_input_goes_on_sigterm(tmp_path):
    command = [sys.executable, "-m", "riskcert", "certify", "-", "--losses"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"0\n" * 500_000)  # more than a pipe holds, so copying has begun
        assert list(tmp_path.glob("riskcert-*"))
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert not list(tmp_path.glob("riskcert-*"))
