"""A gate's verdict in words, for continuous integration."""

from collections.abc import Sequence
from decimal import Decimal

from msgspec.structs import replace

from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.gate import Gate, Limit, gated, of_candidates
from riskcert.certificate.naming import candidate_count, checked_required
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.statement import Statement
from riskcert.errors import refusal
from riskcert.report.explanations import NAME_LENGTH, short_name
from riskcert.report.sections.guides import slice_gauges
from riskcert.report.sections.table import section_of
from riskcert.text import printable, shortened


def regated(certificate: Certificate, limit: Limit, require: str | Sequence[str]) -> Gate | None:
    """The gate at another limit. By default it reads whom the user named for the first."""
    if not limit.is_set:
        return None
    if isinstance(certificate.proofs[0], ProtocolProof):
        raise refusal("A protocol sets its own limits. Leave out {max_risk=} and {min_score=}.")
    said, count = statements(certificate), candidate_count(certificate.proofs[0].leaves())
    named = of_candidates(said)
    required = checked_required(require, list(named))
    if not required and certificate.gate and not isinstance(certificate.gate.require, str):
        required = certificate.gate.require
    if not required and count > 1 and certificate.reading and said[0].claim.predictor.name:
        required = limit.whom_meant(said)
    if required == "all" and len(named) < count and all(map(limit.is_met, said)):
        raise refusal(
            "The certificate has claims for {listed} of its {count:,} candidates. Say who must "
            "meet the limit, with {require='NAME'} or {require='best'}.",
            listed=len(named),
            count=count,
        )
    return limit.gate(said, required)


def gate_line(certificate: Certificate, gate: Gate) -> str:
    """One line with the outcome, whom it is about, and any warnings."""
    limit, said = Limit(gate.max_risk, gate.min_score), statements(certificate)
    read = gated(said, gate.require)
    worst = max(read, key=lambda statement: statement.claim.upper)
    whose = f" of {short_name(worst)}" if gate.require else ""
    section = section_of(certificate) if gate == certificate.gate else None
    verdicts = section.verdicts if section else {}
    finding = verdicts.get(gate.passed) or _finding(worst, limit, whose)
    line = f"Gate {'passed' if gate.passed else 'failed'}: {finding}."
    for gauge in slice_gauges(replace(certificate, gate=gate))[:1]:
        line += f" The weakest slice is {shortened(gauge.slice, NAME_LENGTH)}."
    if len(read) > 1:
        failing = sum(not limit.is_met(statement) for statement in read)
        line += f" That is the worst of the {len(read)} required, of which {failing} fail."
    elif gate.require == "best":
        line += f" It is the best of {candidate_count(certificate.proofs[0].leaves()):,}."
    return printable(" ".join([line, *(f"Warning: {text}" for text in certificate.warnings)]))


def _finding(statement: Statement, limit: Limit, whose: str) -> str:
    passed, quantity, upper = limit.is_met(statement), statement.quantity, statement.claim.upper
    if limit.min_score is not None:
        measure, value = quantity.title(), limit.min_score
        demand = f"{'at least' if passed else 'below'} the required {value!r}"
    else:
        # The limit is on the loss, even where the rest of the output shows scores.
        statement = Statement(statement.claim, quantity, as_loss=True)
        measure = "risk" if quantity.baseline is None else "difference in risk"
        value = limit.max_risk or 0.0
        demand = f"{'within' if passed else 'above'} the limit of {limit.max_risk!r}"
    figure, side = statement.guaranteed(), 1 if limit.min_score is None else -1
    if passed and side * (Decimal(figure) - Decimal(repr(value))) > 0:  # rounded past the limit
        margin = abs(float(statement.in_user_terms(upper)) - value)
        figure = statement.figure(upper, upward=True, like=100 * margin or 1e-16)
    return f"the certified {measure}{whose} is {figure}, {demand}"
