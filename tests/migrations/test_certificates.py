"""Certificates of formats 1 and 2 open whole, verify, and say when they should be issued again."""

import json
import pickle

import jsonschema
import pytest
from typer.testing import CliRunner

import riskcert
from riskcert import InputError
from riskcert.certificate.loading import json_schema
from riskcert.cli.app import app
from tests.verifier.kinds import errors, issued
from tests.verifier.test_edits import FIXTURES, verify

VERSION_1 = sorted([*FIXTURES.glob("released/*.json"), *FIXTURES.glob("version1/*.json")])
VERSION_2 = sorted(FIXTURES.glob("version2/*.json"))


def contains(new, old):
    """Later versions may add fields, but keep every old one."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


@pytest.mark.parametrize("path", VERSION_1 + VERSION_2, ids=lambda path: path.stem)
def test_a_saved_certificate_verifies_reports_and_saves_again(path, tmp_path):
    certificate = riskcert.verify(path).certificate
    assert str(certificate).splitlines()[0][:40] in riskcert.report.render(path, "markdown")
    certificate.save(tmp_path / "again.json")
    saved = json.loads(path.read_bytes())
    assert contains(json.loads(certificate.to_json()), saved)
    jsonschema.validate(saved, json_schema())
    assert riskcert.verify(tmp_path / "again.json").certificate == certificate
    assert pickle.loads(pickle.dumps(certificate)) == certificate


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("version1/*.json")), ids=lambda p: p.stem)
def test_version_1_is_saved_as_it_was(path):
    certificate = riskcert.load(path)
    assert json.loads(certificate.to_json()) == json.loads(path.read_bytes())
    assert (certificate.warnings, certificate.gate) == ((), None)


@pytest.mark.parametrize("table", ["runs", "grades"])
def test_version_1_is_recounted_with_its_own_split_prior_and_hash(table):
    paths = sorted(FIXTURES.glob(f"version1/{table}_*.json"))
    assert len(paths) == 3
    for path in paths:
        checked = riskcert.verify(path, data=path.with_name(f"{table}.csv"))
        assert "the hash, from the data" in checked.recomputed


@pytest.mark.parametrize(
    "path", [path for path in VERSION_2 if riskcert.load(path).reading], ids=lambda path: path.stem
)
def test_a_saved_certificate_for_a_table_is_dealt_and_counted_again(path, monkeypatch):
    monkeypatch.chdir(path.parent)  # a manifest is found by the path that was recorded
    checked = riskcert.verify(path, data=f"{path.stem.partition('_')[0]}.csv")
    assert "the hash, from the data" in checked.recomputed


def test_a_file_cannot_pass_for_the_other_version():
    for text, version in ((issued("best").to_json(), 1), (VERSION_1[0].read_bytes(), 2)):
        with pytest.raises(InputError, match="not those of version"):
            verify(json.loads(text) | {"format_version": version})


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("version2/runs_macro", "macro average"),
        ("version2/runs_cheapest", "macro average"),
        ("version2/answers_judged_comparison", "judge"),
        ("version2/runs_learnt_prior", "learnt prior"),
        ("released/learnt_prior", "learnt prior"),
    ],
)
def test_what_was_dealt_the_old_way_verifies_and_should_be_issued_again(name, cause):
    path = FIXTURES / f"{name}.json"
    checked = riskcert.verify(path)
    assert "should be issued again" in checked.reissue[0]
    assert cause in checked.reissue[0]
    assert "constant seed" in checked.warnings[0]
    shown = CliRunner().invoke(app, ["verify", str(path)])
    assert (shown.exit_code, checked.reissue[0] in shown.stdout) == (0, True)


@pytest.mark.parametrize("name", ["version2/f1", "version2/runs_ranks", "version1/frozen"])
def test_other_old_certificates_stand(name):
    assert riskcert.verify(FIXTURES / f"{name}.json").reissue == ()


def as_format_2(certificate, **changes):
    return json.loads(certificate.to_json()) | {"format_version": 2} | changes


def test_an_old_warning_was_a_doubt():
    (reason,) = verify(as_format_2(riskcert.certify([0, 1, 0]), warnings=["Ids recur."])).reissue
    assert "raised a doubt" in reason


def test_an_old_gate_that_read_the_best_alone_says_so():
    gate = {"passed": True, "max_risk": 0.3, "min_score": None, "require": []}
    (reason,) = verify(as_format_2(riskcert.certify(errors()), gate=gate)).reissue
    assert "only the best of 3" in reason


@pytest.mark.parametrize(
    ("kind", "causes"),
    [("graded", 0), ("macro", 1), ("judge", 1), ("learnt prior", 1), ("dealt metrics", 2)],
)
def test_a_new_certificate_that_is_called_old_is_trusted_less(kind, causes):
    new, old = riskcert.verify(issued(kind)), verify(as_format_2(issued(kind), warnings=[]))
    assert new.reissue == ()
    assert len(old.reissue) == causes
    assert any("an earlier riskcert" in text for text in {*old.declared} - {*new.declared})


def test_an_old_deal_cannot_pass_for_a_new_one():
    document = json.loads((FIXTURES / "version2/runs_macro.json").read_bytes())
    with pytest.raises(riskcert.VerificationError, match="constant seed"):
        verify(document | {"format_version": 3})
