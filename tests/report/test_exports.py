import hashlib
import json
import sys
import zipfile
from fractions import Fraction
from pathlib import Path

import jsonschema
import pytest
from typer.testing import CliRunner

import riskcert
from riskcert.cli.app import app
from riskcert.report import render
from riskcert.report.exports import PREDICATE_TYPE
from tests.conftest import ROOT
from tests.verifier.kinds import issued

KINDS = ["best", "required", "graded", "comparison", "ranks", "threshold", "worst slice", "tails"]
GRADES = {"terse": [2, 3, 4, 3] * 50, "kind": [4, 5, 3, 5] * 50}


def results(certificate):
    return json.loads(render(certificate, "every-eval-ever"))["riskcert_results"]


def interval(result):
    return result["score_details"]["uncertainty"].get("confidence_interval")


@pytest.fixture(scope="module")
def result_schema():
    for wheel in Path(sys.prefix, "wheels").glob("every_eval_ever-0.3.0-*.whl"):
        schema = json.loads(
            zipfile.Path(wheel, "every_eval_ever/schemas/eval.schema.json").read_bytes()
        )
        return schema["properties"]["evaluation_results"]["items"] | {"$defs": schema["$defs"]}
    pytest.skip("needs the every-eval-ever wheel, which `make test` downloads")


@pytest.mark.parametrize("kind", KINDS)
def test_results_fit_every_eval_evers_schema(kind, result_schema):
    own = {"evaluation_name": "quiz", "source_data": {"dataset_name": "q", "source_type": "other"}}
    exported = results(issued(kind))
    assert len(exported) == len(issued(kind).claims)
    for result in exported:
        jsonschema.Draft7Validator(result_schema).validate(own | result)
        # The schema lets a misspelt optional field through.
        assert not list(unknown_fields(result, result_schema))


def unknown_fields(value, schema):
    if "properties" in schema:
        yield from value.keys() - schema["properties"].keys()
        for name in value.keys() & schema["properties"].keys():
            yield from unknown_fields(value[name], schema["properties"][name])


def test_scores_keep_their_direction_and_units_and_round_outward():
    certificate = riskcert.certify(scores=GRADES, loss_range=(0.1, 5.3), delta=0.1, two_sided=True)
    for result, claim in zip(results(certificate), certificate.claims, strict=True):
        name, ends = result["score_details"]["details"]["predictor"], interval(result)
        assert result["score_details"]["score"] == pytest.approx(sum(GRADES[name]) / 200, abs=1e-3)
        assert not result["metric_config"]["lower_is_better"]
        for gap in (
            Fraction(5.3) - Fraction(claim.upper) - Fraction(ends["lower"]),
            Fraction(ends["upper"]) - Fraction(5.3) + Fraction(claim.lower),
        ):
            assert 0 <= gap < 1e-14
        assert (ends["confidence_level"], ends["method"][-9:]) == (0.9, "two-sided")


@pytest.mark.parametrize(
    ("direction", "baseline", "end", "expected"),
    [
        ("scores", None, "upper", 5),
        ("losses", None, "lower", 1),
        ("scores", "terse", "upper", 4),
        ("losses", "terse", "lower", -4),
    ],
)
def test_an_end_that_is_not_claimed_is_that_of_the_range(direction, baseline, end, expected):
    given = {direction: GRADES, "loss_range": (1, 5)}
    certificate = (
        riskcert.compare(**given, baseline=baseline) if baseline else riskcert.certify(**given)
    )
    claimed = {"lower": certificate.at_least, "upper": certificate.at_most}
    ends = interval(results(certificate)[0])
    assert {name: ends[name] for name in claimed} == claimed | {end: expected}
    assert "one-sided" in ends["method"]


def test_no_end_is_invented_for_an_unbounded_loss():
    (result,) = results(issued("tails"))
    assert interval(result) is None
    assert "is at most" in result["score_details"]["details"]["statement"]


def test_a_tiny_delta_is_not_certainty():
    certificate = riskcert.certify([0, 0, 1] * 100, delta=1e-20)
    assert interval(results(certificate)[0])["confidence_level"] < 1


@pytest.mark.parametrize("kind", ["protocol", "no threshold"])
def test_a_verdict_is_no_interval(kind):
    with pytest.raises(riskcert.InputError, match="in-toto"):
        results(issued(kind))


@pytest.mark.parametrize("kind", [*KINDS, "protocol", "no threshold"])
def test_in_toto_reads_the_statement_whole(kind):
    library = pytest.importorskip("in_toto_attestation.v1.statement")
    from google.protobuf import json_format

    certificate = issued(kind)
    text = render(certificate, "in-toto")
    parsed = json_format.Parse(text, library.spb.Statement())
    library.Statement.copy_from_pb(parsed).validate()
    assert json_format.MessageToDict(parsed) == json.loads(text)
    assert (
        parsed.subject[0].digest["sha256"]
        == hashlib.sha256(certificate.to_json().encode()).hexdigest()
    )
    first = parsed.predicate["claims"][0]
    assert (first["atLeast"], first["atMost"]) == (certificate.at_least, certificate.at_most)


def test_the_subject_is_the_file_as_it_is_stored(tmp_path):
    path = tmp_path / "quiz.json"
    certificate = riskcert.certify(scores=GRADES, loss_range=(1, 5), min_score=4, require="kind")
    path.write_bytes(certificate.to_json().replace("\n", "\r\n").encode())
    statement = json.loads(render(path, "in-toto"))
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert statement["subject"] == [{"name": "quiz.json", "digest": {"sha256": digest}}]
    assert statement["predicate"]["gate"]["verdict"] == "met"
    stricter = json.loads(render(path, "in-toto", min_score=4.9))["predicate"]["gate"]
    assert stricter["minScore"] == 4.9
    assert stricter["verdict"] != "met"


def test_the_manual_gives_the_predicates_type():
    assert PREDICATE_TYPE in (ROOT / "docs/export.md").read_text("utf-8")


@pytest.mark.parametrize("format", ["every-eval-ever", "in-toto"])
def test_the_command_replaces_only_its_own_export_and_only_from_a_true_certificate(
    format, tmp_path
):
    path, output = tmp_path / "quiz.json", tmp_path / "out.json"

    def export():
        arguments = ["report", str(path), "--format", format, "-o", str(output)]
        return CliRunner().invoke(app, arguments).exit_code

    certificate = issued("best")
    certificate.save(path)
    assert (export(), export()) == (0, 0)
    assert output.read_text() == render(path, format)

    theirs = '{"_type": "https://in-toto.io/Statement/v1", "predicateType": "urn:example:other"}'
    output.write_text(theirs)
    assert (export(), output.read_text()) == (2, theirs)

    output.unlink()
    path.write_text(certificate.to_json().replace(repr(certificate.upper), "0.1"))
    assert (export(), output.exists()) == (1, False)
