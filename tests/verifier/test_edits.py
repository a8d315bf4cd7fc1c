"""Careful edits, which change every copy of a field, in old and new files."""

import json

import msgspec
import pytest

import riskcert
from riskcert import VerificationError
from riskcert.certificate.document import MIRRORED
from riskcert.certificate.ledger import assumptions_of, purpose_of
from riskcert.certificate.loading import parse
from riskcert.certificate.premises import premise
from tests.api import results
from tests.conftest import ROOT
from tests.verifier.kinds import errors, grades, issued

FIXTURES = ROOT / "tests/fixtures"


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


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.__name__)
def test_an_edited_certificate_fails(edit, version):
    fixture, kind = EDITS[edit]
    text = (FIXTURES / fixture).read_bytes() if version == 1 else issued(kind).to_json()
    document = json.loads(text)
    verify(document)
    edit(document)
    with pytest.raises(VerificationError):
        verify(document)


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


def test_the_worst_run_cannot_pass_for_the_mean():
    rows = results.runs(n=30)
    document = json.loads(riskcert.certify(scores=rows, repeats="all").to_json())
    document["proofs"][0]["quantity"]["worst_run"] = False
    with pytest.raises(VerificationError, match="worst run"):
        verify(reworded(document))
    document["premises"].remove({"code": "repeats-worst"})
    with pytest.raises(VerificationError, match="runs are reduced otherwise"):
        verify(reworded(document), data=rows)


def test_a_deleted_warning_is_declared_without_the_data_and_found_with_them():
    rows = {"patient_id": [f"p{at // 20}" for at in range(240)], "correct": [1, 1, 0] * 80}
    rows["id"] = list(range(240))
    document = json.loads(riskcert.certify(scores=rows).to_json())
    assert document["warnings"]
    assert any("the warnings" in text for text in verify(document | {"warnings": []}).declared)
    with pytest.raises(VerificationError, match="other warnings"):
        verify(document | {"warnings": []}, data=rows)


def reworded(document):
    """Derives every word again from the edited proofs, as someone who has the source would."""
    certificate = parse(json.dumps(document).encode(), "It")
    proofs, attempts = certificate.proofs, certificate.attempts
    outlines = [(proof.about(), each) for proof in proofs for each in proof.outlines()]
    for claim, (quantity, outline) in zip(document["claims"], outlines, strict=True):
        words = {name: getattr(quantity.mean, name) for name in ("loss", "unit", "scale")}
        words |= {name: getattr(outline, name) for name in ("predictor", "bound", "n")}
        claim.update(
            msgspec.to_builtins(words), quantity=quantity.claimed_as(), subject=quantity.subject
        )
    for entry in (each for each in document["ledger"] if each["proof"] is not None):
        entry["purpose"] = purpose_of(entry["key"], proofs[entry["proof"]], attempts)
    assumptions = msgspec.to_builtins(assumptions_of(proofs, certificate.premises, attempts))
    first = document["claims"][0]
    return document | {"assumptions": assumptions} | {name: first[name] for name in MIRRORED}


def renamed(kind, **names):
    document = json.loads(issued(kind).to_json())
    verify(reworded(document))
    document["proofs"][0]["quantity"].update(names)
    return reworded(document)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("continuous", {"loss": "harm to patients"}),
        ("continuous", {"loss": "error rate"}),
        ("continuous", {"unit": "patient"}),
        ("tails", {"loss": "harm to patients"}),
        ("regressor", {"loss": "harm to patients"}),
        ("regressor", {"loss": "absolute error clipped to [0, 9]"}),
    ],
)
def test_a_loss_or_unit_cannot_be_given_any_name(kind, names):
    with pytest.raises(VerificationError, match="loss"):
        verify(renamed(kind, **names))


def test_a_name_that_the_issuer_may_choose_is_listed_as_their_own():
    declared = " ".join(verify(renamed("network hold-out", loss="harm", unit="patient")).declared)
    assert "the issuer gave: the loss 'harm', the unit 'patient'" in declared


def test_a_table_cannot_shed_its_assumptions_by_passing_for_a_model():
    document = json.loads(issued("best").to_json())
    document["proofs"][0]["family"] = {"code": "estimator", "values": {"model": "Oracle"}}
    with pytest.raises(VerificationError, match="speaks of a model"):
        verify(reworded(document))


@pytest.mark.parametrize(
    "changes", [{"model_hash": "weights-v1:00"}, {"data_hash": "audited and found complete"}]
)
def test_a_hash_is_no_place_for_a_message(changes):
    with pytest.raises(VerificationError, match=r"hash|model"):
        verify(json.loads(issued("best").to_json()) | changes)


def by_language():
    return json.loads(riskcert.certify(scores=results.wide(n=300), by="language").to_json())


def test_no_gate_can_be_added_to_claims_on_single_slices():
    gate = {"passed": True, "max_risk": None, "min_score": 0.1, "require": "all"}
    with pytest.raises(VerificationError, match="single slice"):
        verify(by_language() | {"gate": gate})


def test_a_slice_cannot_leave_out_a_candidate():
    document = by_language()
    del document["claims"][-1], document["proofs"][-1]["posteriors"][-1]
    with pytest.raises(VerificationError, match="their candidates"):
        verify(document)


def test_a_slice_cannot_be_dropped_and_its_share_called_unspent():
    document = by_language()
    del document["claims"][-2:], document["proofs"][-1]
    document["ledger"][-1].update(key="unspent", purpose="not spent", proof=None)
    with pytest.raises(VerificationError, match="not spent"):
        verify(reworded(document))


def test_a_declaration_cannot_be_left_out_and_an_old_certificate_gets_it_back():
    rows, text = results.runs(n=30), premise("runs-first").worded().text
    document = json.loads(riskcert.certify(scores=rows).to_json())
    document["premises"].remove({"code": "runs-first"})
    with pytest.raises(VerificationError, match="leaves out"):
        verify(reworded(document), data=rows)
    assert text in verify(reworded(document) | {"format_version": 2}, data=rows).declared
