"""Manifests that earlier releases wrote keep their hashes, their sides and their clusters."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import riskcert
from riskcert import InputError
from riskcert.readers.manifest import load_manifest
from tests.conftest import ROOT

FIRST = ROOT / "tests/fixtures/stored_with_version2/manifest.json"
SECOND = ROOT / "tests/fixtures/stored_with_version3/split/manifest.json"
SAVED = json.loads(FIRST.read_text())
QUESTIONS = pl.read_csv(FIRST.with_name("questions.csv"))
RESULTS = QUESTIONS.filter(pl.col("id").is_in(SAVED["sealed"])).select("id", "passage", loss=0)


@pytest.mark.parametrize(
    ("path", "sha256"),
    [
        (FIRST, "b1d11e04e29fd44ee9b2bcf7fbf34d092c5d6bcc195309dc061c5693e036e951"),
        (SECOND, "b8919359cdb6266a515f586bd35d0ac0a3f476077052ae99f33107eacddba4f6"),
    ],
)
def test_a_manifest_keeps_the_hash_that_its_certificates_record(path, sha256):
    assert load_manifest(path).sha256() == sha256


def test_the_same_data_set_gives_the_saved_manifest_again(tmp_path):
    riskcert.split(SECOND.with_name("questions.csv"), tmp_path)
    assert load_manifest(tmp_path / "manifest.json").sha256() == load_manifest(SECOND).sha256()


def test_the_cluster_of_a_first_manifest_is_used():
    table = riskcert.read(RESULTS, direction="losses", manifest=FIRST)
    assert riskcert.certify(table).n == RESULTS["passage"].n_unique() == 11


def test_a_first_manifest_refuses_absent_rows_and_the_leaks_that_it_records(tmp_path):
    with pytest.raises(InputError, match="lack 1 of the sealed rows"):
        riskcert.read(RESULTS[1:], direction="losses", manifest=FIRST, missing="worst")
    leaky = tmp_path / "manifest.json"
    leaky.write_text(json.dumps(SAVED | {"warnings": ["A question is also on a tuning row."]}))
    with pytest.raises(InputError, match="also tuning rows"):
        riskcert.read(RESULTS, direction="losses", manifest=leaky)


def test_splitting_again_renews_a_first_manifest_and_moves_no_row(tmp_path):
    shutil.copy(FIRST, tmp_path)
    for side in ("tune", "sealed"):
        Path(tmp_path, side).mkdir()
        rows = QUESTIONS.filter(pl.col("id").is_in(SAVED[side]))
        rows.write_csv(tmp_path / side / "questions.csv")
    made = riskcert.split(FIRST.with_name("questions.csv"), tmp_path, cluster="passage")
    assert (list(made.tune), list(made.sealed)) == (SAVED["tune"], SAVED["sealed"])
    assert not load_manifest(tmp_path / "manifest.json").former
