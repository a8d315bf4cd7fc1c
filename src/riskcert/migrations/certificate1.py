"""Reading format version 1, whose proofs did not say what they were about.

That is recovered here from the claims and the words beside them, so that the verifier can derive
those words again just as it does for version 2. A file that contradicts itself then fails there.
"""

import ast
import functools
import re
from collections.abc import Callable, Sequence
from string import Formatter
from typing import Any

from msgspec.structs import replace

from riskcert.certificate.families import CANDIDATES, FAMILIES, SUPPLIED, Family
from riskcert.certificate.ledger import assumptions_of
from riskcert.certificate.premises import IMPLIED, RECORDED, Premise, Values
from riskcert.certificate.proofs import AnyProof
from riskcert.certificate.proofs.calculation import CalculationProof, TailProof
from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.votes import MeanWeightsProof
from riskcert.certificate.quantities import AnyQuantity, Difference, Mean, OnClass
from riskcert.certificate.records import Assumption, Claim

_ADDED_TO_PROOFS = ("quantity", "family", "own_lambda", "pairing", "draws")
_GAPS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "": (".*", str),
    "d": (r"\d{1,30}", int),
    ",": (r"\d[\d,]{0,40}", lambda text: int(text.replace(",", ""))),
    "g": (r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?", float),
    "!r": (r"""'.*'|".*\"""", ast.literal_eval),
}


def recovered(
    proofs: Sequence[AnyProof],
    claims: Sequence[Claim],
    assumptions: Sequence[Assumption],
    data_hash: str | None,
) -> dict[str, Any]:
    """The `proofs`, `attempts` and `premises` that version 2 would have recorded."""
    texts = [each.text for each in assumptions]
    of_table = (data_hash or "").startswith("rows-v1:")
    own_lambda = any(_values(IMPLIED["lambda-first"][1], text) for text in texts)
    last_claims = {claim.proof: claim for claim in claims}
    proofs = tuple(
        _described(proof, last_claims.get(at, claims[0]), of_table, own_lambda)
        for at, proof in enumerate(proofs)
    )
    counts = [_values(IMPLIED["attempts"][1], text) for text in texts]
    attempts = max([1, *(int(found["attempts"]) for found in counts if found)])

    # A sentence that repeats a range or the attempts must repeat the proof's own.
    known: Values = {"attempts": attempts, **(proofs[0].about().terms() if proofs else {})}
    implied = assumptions_of(proofs, (), attempts)
    premises = tuple(
        Premise(code, {name: known.get(name, value) for name, value in found.items()})
        for stated in assumptions
        if stated not in implied
        for code, (_, template) in RECORDED.items()
        if (found := _values(template, stated.text)) is not None
    )
    return {"proofs": proofs, "attempts": attempts, "premises": premises}


def as_saved(document: dict[str, Any], added: Sequence[str]) -> dict[str, Any]:
    """The JSON of a version 1 certificate, without what was recovered."""

    def plain(proof: dict[str, Any]) -> dict[str, Any]:
        return {
            name: plain(value) if name in ("paired", "gibbs") else value
            for name, value in proof.items()
            if name not in _ADDED_TO_PROOFS
        }

    kept = {name: value for name, value in document.items() if name not in added}
    return kept | {"proofs": [plain(proof) for proof in document["proofs"]]}


def _described(proof: AnyProof, claim: Claim, of_table: bool, own_lambda: bool) -> AnyProof:
    loss = claim.loss if not of_table or claim.loss == "0-1" else "bounded"
    quantity: AnyQuantity = Mean(loss, claim.scale, claim.unit)
    if claim.quantity == OnClass.name and claim.subject is not None and not of_table:
        quantity = OnClass(quantity, claim.subject)
    family = CANDIDATES if of_table else _family(claim.predictor.description)
    match proof:
        case ComparisonProof():
            difference = Difference(quantity, proof.baseline)
            return replace(proof, paired=replace(proof.paired, quantity=difference, family=family))
        case MeanWeightsProof():
            return replace(proof, gibbs=replace(proof.gibbs, quantity=quantity, family=family))
        case SelectionProof() | CalculationProof() | TailProof():
            return replace(proof, quantity=quantity, family=family, own_lambda=own_lambda)
    return replace(proof, quantity=quantity, family=family)


def _family(description: str) -> Family:
    for code, words in FAMILIES.items():
        for template in filter(None, (words.one, words.randomised)):
            if (found := _values(template, description)) is not None:
                return CANDIDATES if code == CANDIDATES.code else Family(code, found)
    return SUPPLIED


def _values(template: str, text: str) -> Values | None:
    """The values with which the template gives this text, if there are any."""
    pattern, readers = _pattern(template)
    if (found := pattern.fullmatch(text)) is None:
        return None
    try:
        values = {name: read(found[name]) for name, read in readers.items()}
    except (ValueError, SyntaxError):
        return None
    return values if all(isinstance(each, int | float | str) for each in values.values()) else None


@functools.cache
def _pattern(template: str) -> tuple[re.Pattern[str], dict[str, Callable[[str], Any]]]:
    pieces, readers = [], {}
    for literal, name, spec, conversion in Formatter().parse(template):
        pieces.append(re.escape(literal))
        if name in readers:
            pieces.append(f"(?P={name})")
        elif name:
            gap, readers[name] = _GAPS.get(
                f"!{conversion}" if conversion else spec or "", _GAPS[""]
            )
            pieces.append(f"(?P<{name}>{gap})")
    return re.compile("".join(pieces), re.DOTALL), readers
