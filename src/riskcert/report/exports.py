"""A verified certificate in other tools' formats: Every Eval Ever and in-toto."""

import hashlib
import json
import math
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from riskcert.certificate.document import Certificate
from riskcert.certificate.statement import Statement
from riskcert.errors import refusal
from riskcert.report.content import Report

PREDICATE_TYPE = "urn:uuid:969b1c6d-e4df-43e4-bd8a-e27aacade8b9#riskcert-claims-v1"
"""A UUID is unique without a domain. A change to a field's meaning needs a new version."""


def every_eval_ever(report: Report) -> str:
    """For each claim, the two parts of an evaluation result that a certificate can fill."""
    results = [
        _result(each, report.certificate)
        for each in report.statements
        # A protocol's verdict is no metric, and a claim about no rows has no score.
        if each.claim.quantity != "shortfall" and each.claim.n
    ]
    if not results:
        raise refusal(
            "The certificate holds a verdict, but no interval for a metric. Export one from "
            "`certify` or `compare`, or keep the verdict with {format='in-toto'}."
        )
    return _text({"riskcert_results": results})


def in_toto(report: Report) -> str:
    """An unsigned Statement v1, whose subject is the certificate's file."""
    certificate, gate = report.certificate, report.as_gated.gate
    predicate = {
        "statement": report.sentence,
        "delta": certificate.delta,
        "claims": [
            {
                "statement": each.clause(),
                "predictor": _predictor(each),
                "atLeast": each.claim.at_least,
                "atMost": each.claim.at_most,
                "n": each.claim.n,
            }
            for each in report.statements
        ],
        "gate": gate
        and {
            "verdict": gate.verdict,
            "maxRisk": gate.max_risk,
            "minScore": gate.min_score,
            "require": gate.require,
        },
        "declared": report.verification.declared,
        "warnings": certificate.warnings,
        "dataHash": certificate.data_hash,
        "modelHash": certificate.model_hash,
    }
    return _text(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "predicateType": PREDICATE_TYPE,
            "subject": [_subject(report)],
            "predicate": predicate,
        }
    )


def _subject(report: Report) -> dict[str, Any]:
    source = report.source
    if isinstance(source, Certificate):
        name, saved = "_", source.to_json().encode()
    elif Path(source).is_file():
        name, saved = Path(source).name, Path(source).read_bytes()
    else:
        raise refusal("An in-toto statement is about a stored file. Save the certificate first.")
    return {"name": name, "digest": {"sha256": hashlib.sha256(saved).hexdigest()}}


def _result(statement: Statement, certificate: Certificate) -> dict[str, Any]:
    claim, delta = statement.claim, certificate.delta
    uncertainty: dict[str, Any] = {"num_samples": claim.n}
    if ends := _ends(statement):
        one_sided = f"one-sided: {statement.limits()}, and the other end is that of the range"
        sides = one_sided if claim.lower is None else "two-sided"
        uncertainty["confidence_interval"] = {
            "lower": ends[0],
            "upper": ends[1],
            "confidence_level": min(float(1 - Decimal(repr(delta))), math.nextafter(1, 0)),
            "method": f"riskcert, {statement.method(delta)}; {sides}",
        }
    details = {
        "predictor": _predictor(statement),
        "statement": statement.sentence(delta),
        "warnings": " ".join(certificate.warnings),
    }
    return {
        "metric_config": {
            "metric_name": statement.quantity.title(),
            "evaluation_description": statement.quantity.phrase(claim.predictor.description),
            "lower_is_better": not statement.scores,
        },
        "score_details": {
            "score": float(statement.observed()),
            "details": {name: text for name, text in details.items() if text},
            "uncertainty": uncertainty,
        },
    }


def _ends(statement: Statement) -> tuple[float, float] | None:
    """The schema wants two numbers, so an open end is that of the range, if there is a range."""
    claim = statement.claim
    if claim.lower is None and claim.scale is not None:
        least = statement.quantity.extent().least
        near = float(least)
        claim = replace(claim, lower=near if near <= least else math.nextafter(near, -math.inf))
    low, high = claim.at_least, claim.at_most
    return None if low is None or high is None else (low, high)


def _predictor(statement: Statement) -> str:
    return statement.claim.predictor.name or statement.claim.predictor.description


def _text(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=1, allow_nan=False) + "\n"
