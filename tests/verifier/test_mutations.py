"""Each field of each kind of certificate is changed in turn. No reader may be told anything new."""

import contextlib
import copy
import json
from collections import defaultdict
from functools import cache

import msgspec
import pytest

import riskcert
from riskcert.certificate.document import MIRRORED
from riskcert.certificate.ledger import assumptions_of
from riskcert.certificate.loading import parse
from riskcert.certificate.proofs import KNOWN_RULES
from riskcert.certificate.quantities import AnyQuantity
from riskcert.report import render
from riskcert.verifier import frame, ledger, verdicts
from tests.api import results
from tests.verifier.kinds import KINDS, issued
from tests.verifier.test_edits import reworded, verify

# Only the data can confirm these, and the notes are the issuer's own. The version has a test.
EXEMPT = {"data_hash", "model_hash", "seeds", "reading", "columns", "warnings", "notes"}
EXEMPT |= {"format_version"}
# What is told of these is told by the fields that follow from them.
EVIDENCE = {"proofs", "premises"}
LONGEST_LIST = 4


def places(node, path=()):
    """Every field, and the first and last entries of a long list of numbers."""
    keys = list(node) if isinstance(node, dict) else list(range(len(node)))
    if len(keys) > LONGEST_LIST and path[-1:] not in [(), ("assumptions",), ("ledger",)]:
        keys = keys if isinstance(node, dict) else [keys[0], keys[-1]]
    for key in keys:
        if path or key not in EXEMPT:
            yield (*path, key), node[key]
            if isinstance(node[key], dict | list):
                yield from places(node[key], (*path, key))


@cache
def values_by_field():
    """What other certificates have in each field: the forgeries most likely to pass."""
    found = defaultdict(dict)
    for kind in KINDS:
        for path, value in places(json.loads(issued(kind).to_json())):
            if isinstance(path[-1], str) and not isinstance(value, list | int | float):
                found[path[-1]][json.dumps(value)] = value
    return {field: list(values.values()) for field, values in found.items()}


def replacements(field, value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1]
    if isinstance(value, float):
        return [1.1 * value + 0.001, 0.9 * value - 0.001 * (not value), None]
    if isinstance(value, list):
        return [value[1:], value[:-1], value + value[-1:]]
    others = [other for other in values_by_field().get(field, []) if other != value]
    if isinstance(value, str):
        return [f"{value}s", *others[:2], *others[2:][-1:]]
    return [*others[:2], *([0, 0.01] if value is None else [])]


def mutants(document):
    for path, value in places(document):
        for replacement in replacements(path[-1], value):
            if replacement != value:
                mutant = node = copy.deepcopy(document)
                for key in path[:-1]:
                    node = node[key]
                node[path[-1]] = replacement
                yield path, replacement, mutant


def told(certificate):
    fields = json.loads(certificate.to_json())
    shown = {name: value for name, value in fields.items() if name not in EVIDENCE}
    # A gate is a question that anyone may put, so only a wrong answer to it is a forgery.
    gate = shown.pop("gate")
    if gate is not None:
        limit = {name: gate[name] for name in ("max_risk", "min_score")}
        named = {claim.predictor.name: claim for claim in certificate.claims}
        read = (
            named
            if gate["require"] == "all"
            else ()
            if gate["require"] == "best"
            else gate["require"]
        )
        worst = max((named[name].upper for name in read), default=certificate.upper)
        scale = certificate.claims[0].scale
        top = 0 if certificate.claims[0].quantity == "difference" else scale.high
        most = limit["max_risk"] if limit["min_score"] is None else top - limit["min_score"]
        shown["wrong gate"] = gate["passed"] != (worst <= most + 1e-15)
        # Claims that depend on the limit fix the verdict, and what it names.
        if gate["retests"] is not None and gate["require"] == []:
            shown["verdict"] = gate["verdict"], gate["missed"]
    return {"wrong gate": False} | shown, render(ungated(certificate), "markdown")


def ungated(certificate):
    claims = tuple(verdicts.one_sided(certificate))
    premises = tuple(each for each in certificate.premises if each.code != "limit-first")
    return msgspec.structs.replace(
        certificate,
        **{name: getattr(claims[0], name) for name in MIRRORED},
        claims=claims,
        gate=None,
        premises=premises,
        assumptions=assumptions_of(certificate.proofs, premises, certificate.attempts),
    )


def survivors(kind):
    original = issued(kind)
    expected = told(riskcert.verify(original).certificate)
    for path, replacement, mutant in mutants(json.loads(original.to_json())):
        try:
            certificate = riskcert.verify(parse(json.dumps(mutant).encode(), kind)).certificate
        except riskcert.RiskcertError:
            continue
        if told(certificate) != expected:
            yield path, replacement


@pytest.mark.parametrize("kind", KINDS)
def test_no_mutation_that_changes_what_a_reader_is_told_verifies(kind):
    assert list(survivors(kind)) == []


@pytest.mark.parametrize(
    ("module", "check"),
    [(frame, "check_assumptions"), (ledger, "check_ledger_words"), (verdicts, "check_gate")],
)
def test_a_verifier_that_skips_a_check_is_caught(monkeypatch, module, check):
    monkeypatch.setattr(module, check, lambda certificate: None)
    assert next(survivors("best"), None) is not None


def test_every_rule_and_quantity_is_among_the_kinds():
    quantities = {quantity.__struct_config__.tag for quantity in AnyQuantity.__args__}
    fields = [place for kind in KINDS for place in places(json.loads(issued(kind).to_json()))]
    assert {value for path, value in fields if path[-1] == "rule"} == KNOWN_RULES
    assert {value for path, value in fields if path[-1] == "kind"} >= quantities


RUNS, WIDE = results.runs(n=20, each=2), results.wide(n=60)
WITH_DATA = {
    "worst run": (RUNS, riskcert.certify, {"repeats": "all"}),
    "slices": (RUNS, riskcert.certify, {"by": "topic", "pass_at": 2}),
    "macro": (results.wide(n=900), riskcert.certify, {"macro": "language"}),
    # With fewer rows the seed would be fresh entropy, and the two candidates might tie.
    "learnt prior": (results.wide(n=900), riskcert.certify, {"learn_prior": 0.3}),
    "comparison": (WIDE, riskcert.compare, {"baseline": "current"}),
}


@pytest.mark.parametrize("kind", WITH_DATA)
def test_with_the_data_no_mutation_verifies_even_if_the_words_are_made_to_match(kind):
    rows, call, options = WITH_DATA[kind]
    document = json.loads(call(scores=rows, **options).to_json())
    expected, verified = told(verify(reworded(document), data=rows).certificate), []
    for path, replacement, mutant in mutants(document):
        # A 0-1 loss is a bounded one too, so to call it that is only to say less.
        if path[0] not in EVIDENCE or "bounded" in str(replacement):
            continue
        try:
            mutant = reworded(mutant)
        except (riskcert.RiskcertError, ValueError, IndexError):  # its words cannot be derived
            continue
        with contextlib.suppress(riskcert.RiskcertError):
            verified.append((path, replacement, told(verify(mutant, data=rows).certificate)))
    assert verified, "a lone candidate's weight, for one, changes nothing"
    assert [each[:2] for each in verified if each[2] != expected] == []
