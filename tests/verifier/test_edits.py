"""Careful edits, which change every copy of a field, in both versions of the file."""

import json
import pickle

import pytest

import riskcert
from riskcert import InputError, VerificationError
from riskcert.certificate.loading import parse
from riskcert.certificate.premises import premise
from tests.conftest import ROOT
from tests.verifier.kinds import errors, grades, issued

FIXTURES = ROOT / "tests/fixtures"
VERSION_1 = sorted([*FIXTURES.glob("released/*.json"), *FIXTURES.glob("version1/*.json")])
VERSION_2 = sorted(FIXTURES.glob("version2/*.json"))


def verify(document, **options):
    return riskcert.verify(parse(json.dumps(document).encode(), "It"), **options)


def everywhere(document, **changes):
    for claim in document["claims"]:
        claim.update(changes)
    document.update({name: value for name, value in changes.items() if name in document})


def shift_the_range(document):
    scale = document["claims"][0]["scale"]
    everywhere(document, scale=scale | {"low": scale["low"] + 0.125, "high": scale["high"] + 0.125})


def call_a_class_overall(document):
    document["claims"][-1].update(quantity="risk", subject=None)


def call_the_loss_zero_one(document):
    everywhere(document, loss="0-1")
    if "quantity" in document["proofs"][0]:
        document["proofs"][0]["quantity"]["loss"] = "0-1"


def describe_another_predictor(document):
    document["reading"] = None
    document["predictor"]["description"] = "the fitted Oracle"
    document["claims"][0]["predictor"] = document["predictor"]


def delete_a_declaration(document):
    document["assumptions"] = [a for a in document["assumptions"] if "tuned" not in a["text"]]


def invent_a_check(document):
    document["assumptions"].append({"status": "checked", "text": "No row was seen in training."})


def declare_unpaid_attempts(document):
    text = "This is one of at most 10 attempts on these rows."
    document["assumptions"].append({"status": "declared", "text": text})
    if "attempts" in document:
        document["attempts"] = 10


def tune_a_bet(document):
    document["proofs"][0]["parameters"][-1] *= 0.999


EDITS = {
    shift_the_range: ("released/best.json", "required"),
    call_a_class_overall: ("released/costs_and_classes.json", "classifier"),
    call_the_loss_zero_one: ("version1/grades_tried.json", "graded"),
    describe_another_predictor: ("released/best.json", "best"),
    delete_a_declaration: ("released/best.json", "best"),
    invent_a_check: ("released/network_holdout.json", "best"),
    declare_unpaid_attempts: ("version1/grades_tried.json", "required"),
    tune_a_bet: ("version1/grades_mixture.json", "mixture"),
}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.__name__)
def test_an_edited_certificate_fails(edit, version):
    fixture, kind = EDITS[edit]
    text = (FIXTURES / fixture).read_bytes() if version == 1 else issued(kind).to_json()
    document = json.loads(text)
    verify(document)
    edit(document)
    with pytest.raises(VerificationError):
        verify(document)


@pytest.mark.parametrize("path", VERSION_1 + VERSION_2, ids=lambda path: path.stem)
def test_a_saved_certificate_verifies_reports_and_saves_again(path, tmp_path):
    certificate = riskcert.verify(path).certificate
    assert str(certificate).splitlines()[0][:40] in riskcert.report.render(path, "markdown")
    certificate.save(tmp_path / "again.json")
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


def test_the_data_expose_a_check_that_was_never_made():
    document = json.loads(riskcert.certify(errors()).to_json())
    text = "Missing results (4) count against the claim."
    document["premises"].append({"code": "missing-worst", "values": {"count": 4}})
    document["assumptions"].append({"status": "checked", "text": text})
    verify(document)
    with pytest.raises(VerificationError, match="do not bear out"):
        verify(document, data=errors())


def test_bets_that_the_proof_cannot_recompute_are_listed_as_declared():
    def declared(**options):
        certificate = riskcert.certify(grades(), loss_range=(1, 5), bound="betting", **options)
        return any("the bets" in text for text in riskcert.verify(certificate).declared)

    assert declared(prior=[0.9, 0.1])
    assert not declared()


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("released/network_posterior", premise("sigmas-first", count=10**6, least=0.1, most=1)),
        ("version1/regressor", premise("zero-one")),
        (None, premise("attempts-kept", attempts=50)),
        (None, premise("loss-range", low=0, high=100)),
    ],
)
def test_a_recorded_premise_must_agree_with_the_proof(name, added):
    text = (FIXTURES / f"{name}.json").read_text() if name else riskcert.certify([0.5]).to_json()
    document, words = json.loads(text), added.worded()
    document["assumptions"].append({"status": words.status, "text": words.text})
    document.get("premises", []).append({"code": added.code, "values": added.values})
    with pytest.raises(VerificationError, match="contradicts the assumption"):
        verify(document)


def test_the_data_bring_back_a_declaration_that_was_left_out(tmp_path):
    (path := tmp_path / "runs.csv").write_text("id,run,a\nx,1,1\nx,2,0\ny,1,1\ny,2,1\n")
    document = json.loads(riskcert.certify(riskcert.read(path, direction="scores")).to_json())
    text = premise("runs-first").worded().text
    document["premises"].remove({"code": "runs-first"})
    document["assumptions"].remove({"status": "declared", "text": text})
    assert text in verify(document, data=path).declared
