"""Which examples broke, were fixed or are flaky, and the file that lists them."""

import csv
import os
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskcert
from riskcert import report
from riskcert.evidence import changes
from tests.report.specimens import by_topic

COMPARE = "compare", "t.csv", "--scores", "--baseline", "old"


def read(path="changes.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def listed(table, tmp_path, **options):
    certificate = riskcert.compare(scores=table, baseline="old", **options)
    (found,) = report.what_changed(certificate, table, tmp_path / "changes.csv")
    rows = read(tmp_path / "changes.csv")
    assert Counter(row["change"] for row in rows) == found.counts
    return {row["id"]: row for row in rows}


def test_the_terminal_and_the_summary_count_by_slice_and_name_the_first(run):
    by_topic(7, 2).write_csv("t.csv")
    shown = run(*COMPARE, "--by", "topic", "-o", "c.json", "--changes", "changes.csv").stdout
    assert "from old to new: 7 broke, 22 fixed." in shown
    assert "Broke: q200, q201, q202 and 4 more." in shown
    assert "topic law: 7 broke, 2 fixed; topic art: 0 broke, 20 fixed" in shown
    broke = [(row["id"], row["slice topic"]) for row in read() if row["change"] == "broke"]
    assert broke == [(f"q{at}", "law") for at in range(200, 207)]
    run("report", "c.json", "-o", "s.md", "--format", "summary", "--data", "t.csv")
    summary = Path("s.md").read_text("utf-8")
    assert "| topic law | 7 | 2 |" in summary
    assert "q200" in summary
    assert "q200" not in Path("c.json").read_text("utf-8")
    by_topic(8, 2).write_csv("t.csv")
    assert run("report", "c.json", "-o", "s.md", "--data", "t.csv").exit_code == 1


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_runs_are_told_apart_however_they_are_stored(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "_RUNS_HELD", 0)
    rng = np.random.default_rng(0)
    old, new = (rng.random((2, 60, 3)) < rng.choice([0, 0.5, 1], (2, 60, 1))).astype(int)
    table = pl.DataFrame(
        {"id": [f"q{at // 3}" for at in range(180)], "old": old.ravel(), "new": new.ravel()}
    )
    if layout == "long":
        table = table.unpivot(index="id", variable_name="model", value_name="score")
    paths = [tmp_path / f"part{at}.csv" for at in range(3)]
    for path, part in zip(paths, table.iter_slices(len(table) // 3), strict=True):
        part.write_csv(path)
    kinds = {(3, 0): "broke", (0, 3): "fixed", (0, 0): None, (3, 3): None}
    due = {
        f"q{at}": kinds.get(it, "flaky")
        for at, it in enumerate(zip(old.sum(1), new.sum(1), strict=True))
    }
    rows = listed(paths, tmp_path, files="parts")
    assert {key: row["change"] for key, row in rows.items()} == {k: v for k, v in due.items() if v}
    for key, row in rows.items():
        assert float(row["candidate_result"]) == pytest.approx(new[int(key[1:])].mean())
        assert row["baseline_runs"] == "3"


def test_grades_gaps_and_clusters(tmp_path):
    table = {
        "id": [*"abcde"],
        "chat": [*"xxyyz"],
        "old": [4.5, 2, 3.3, None, 5],
        "new": [4.1, 5, 3.3, 4, 1],
    }
    options = {"loss_range": (1, 5), "missing": "worst", "cluster": "chat"}
    rows = listed(table, tmp_path, **options)
    cells = ("change", "cluster", "baseline_result", "candidate_result")
    assert {key: [row[name] for name in cells] for key, row in rows.items()} == {
        "a": ["broke", "x", "4.5", "4.1"],
        "b": ["fixed", "x", "2.0", "5.0"],
        "d": ["missing", "y", "", "4.0"],
        "e": ["broke", "z", "5.0", "1.0"],
    }
    certificate = riskcert.compare(scores=table, baseline="old", **options)
    assert report.what_changed(certificate, table)[0].first["broke"] == ["e", "a"]


def test_an_absent_row_is_missing(tmp_path):
    table = {"id": [*"aab"], "model": ["old", "new", "old"], "score": [1, 1, 1]}
    assert listed(table, tmp_path, missing="worst")["b"]["change"] == "missing"


def test_an_arrays_examples_are_known_by_position():
    losses = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    (found,) = report.what_changed(riskcert.compare(losses, baseline=0), losses)
    assert found.first == {"broke": ["1"], "fixed": ["2"]}


def test_a_protocol_lists_each_measure_that_it_compares():
    table = {"id": [*"aabb"], "model": ["old", "new"] * 2, "score": [1, 1, 1, 0]}
    table["seconds"] = [9, 1, 1, 1]
    pair = {"candidate": "new", "baseline": "old", "min_score": -0.5}
    protocol = {
        "read": {"direction": "scores", "value": "score"},
        "require": [pair, pair | {"min_score": -0.4}, pair | {"value": "seconds", "at_most": 2}],
    }
    found = report.what_changed(riskcert.gate(protocol, table), table)
    assert [(each.measure, each.first) for each in found] == [
        ("", {"broke": ["b"]}),
        ("share with seconds ≤ 2", {"fixed": ["a"]}),
    ]


def test_ids_stay_text(run):
    guarded = ["=1+1", "+x", "-y", "@z", "007", "1e5", "3/4", "12345678901234567", "'own"]
    plain = ["two\nlines", 'a "b", c', "Ünï", "Q8", "42", "3f2a-9c", "\x1b[2J"]
    with Path("t.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ((text, 1, 0) for text in (*guarded, *plain))
        csv.writer(file).writerows([("id", "old", "=new"), *rows])
    assert run(*COMPARE, "--changes", "changes.csv").exit_code == 0
    assert [row["id"] for row in read()] == [*(f"'{text}" for text in guarded), *plain]
    assert {row["candidate"] for row in read()} == {"'=new"}


def test_only_an_earlier_list_is_replaced_and_only_whole(run, monkeypatch):
    by_topic(3).write_csv("t.csv")
    for _ in range(2):
        assert run(*COMPARE, "--changes", "changes.csv").exit_code == 0
    earlier = Path("changes.csv").read_bytes()
    Path("mine.csv").write_bytes(earlier.replace(b"\n", b',"my notes"\n'))
    for name in ("t.csv", "mine.csv"):
        before = Path(name).read_bytes()
        refused = run(*COMPARE, "--changes", name, "-o", "c.json")
        assert (refused.exit_code, Path(name).read_bytes()) == (2, before)

    def fail(_descriptor):
        raise OSError("No space left")

    by_topic(9).write_csv("t.csv")
    monkeypatch.setattr(os, "fsync", fail)
    assert run(*COMPARE, "--changes", "changes.csv").exit_code == 2
    assert Path("changes.csv").read_bytes() == earlier
    assert sorted(path.name for path in Path().iterdir()) == ["changes.csv", "mine.csv", "t.csv"]
