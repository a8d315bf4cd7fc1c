"""Putting arguments together on one ledger."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

from msgspec.structs import replace

from riskcert.bounds.rounding import float_down
from riskcert.certificate.document import FORMAT_VERSION, MIRRORED, Certificate, statements
from riskcert.certificate.gate import Limit, Required
from riskcert.certificate.ledger import assumptions_of, purpose_of
from riskcert.certificate.naming import candidate_count
from riskcert.certificate.premises import Premise
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import LedgerEntry
from riskcert.errors import InputError, RiskcertError
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.rules.selection.event import Event
from riskcert.rules.verdicts import Retested, retested

# Shares are rounded down, which leaves far less than this much of δ over.
_CRUMB = 1e-10


def issue(
    arguments: Sequence[Argument],
    budget: Budget,
    *,
    premises: Iterable[Premise] = (),
    warnings: Iterable[str] = (),
    data_hash: str | None = None,
    model_hash: str | None = None,
    seeds: Mapping[str, int] | None = None,
    reading: ReadOptions | None = None,
    columns: Columns | None = None,
) -> Certificate:
    """The certificate of all the arguments together. The first claim is its headline.

    `premises` say how the evidence was gathered. Those that a proof implies are added here.
    """
    claims = tuple(
        replace(claim, proof=index) if index else claim
        for index, argument in enumerate(arguments)
        for claim in argument.claims
    )
    proofs = tuple(argument.proof for argument in arguments)
    # A record that the proofs imply anyway could be changed with no effect on what is said.
    said = set(assumptions_of(proofs, (), budget.attempts))
    told = [*premises, *([budget.history.premise()] if budget.history else [])]
    by_words = {each.worded(): each for each in told}
    recorded = tuple(each for words, each in by_words.items() if words not in said)
    return Certificate(
        format_version=FORMAT_VERSION,
        **{name: getattr(claims[0], name) for name in MIRRORED},
        delta=budget.delta,
        warnings=tuple(dict.fromkeys(map(_as_text, warnings))),
        attempts=budget.attempts,
        ledger=_ledger(arguments, budget),
        assumptions=assumptions_of(proofs, recorded, budget.attempts),
        claims=claims,
        data_hash=data_hash,
        model_hash=model_hash,
        seeds=dict(seeds or {}),
        reading=reading,
        columns=columns and columns.abridged(),
        premises=recorded,
        proofs=proofs,
        history=budget.history,
    )


def with_gate(
    certificate: Certificate, limit: Limit, require: Required = (), events: Sequence[Event] = ()
) -> Certificate:
    """With the `events` behind its claims, a one-sided certificate can show a miss too."""
    return _gated(retested(certificate, limit, events), limit, require)


def _gated(found: Retested, limit: Limit, require: Required) -> Certificate:
    certificate, misses, retests = found
    return replace(certificate, gate=limit.gate(statements(certificate), require, misses, retests))


def gated_as_meant(
    issuing: Callable[[Required], Certificate],
    limit: Limit,
    require: Required,
    events: Sequence[Event] = (),
) -> Certificate:
    """Where the user named nobody among several candidates, they must all block or none.

    `issuing` lists the best candidates first, and gives a claim to each that is required.
    """
    found = retested(issuing(require), limit, events)
    count = candidate_count(found.certificate.proofs[0].leaves())
    if limit.is_set and not require and count > 1:
        listed = limit.let_through(statements(found.certificate), found.misses)
        if len(listed) < count and all(listed.values()):
            found = retested(issuing("all"), limit, events)
        require = limit.whom_meant(statements(found.certificate), found.misses)
    return _gated(found, limit, require)


def with_notes(certificate: Certificate, notes: Mapping[str, object] | None) -> Certificate:
    if notes is None:
        return certificate
    if not isinstance(notes, Mapping):
        raise InputError(f'The notes are {notes!r}. Give a mapping, such as {{"commit": "9f2c"}}.')
    written = {_as_text(key): _as_text(value) for key, value in notes.items()}
    return replace(certificate, notes=certificate.notes | written)


def _as_text(value: object) -> str:
    """A file's name may hold bytes that are not Unicode, which JSON cannot."""
    return str(value).encode(errors="backslashreplace").decode()


def _ledger(arguments: Sequence[Argument], budget: Budget) -> tuple[LedgerEntry, ...]:
    shares: list[tuple[float, str, int | None]] = [
        (delta, key, index)
        for index, argument in enumerate(arguments)
        for key, delta in argument.shares.items()
    ]
    if budget.attempts > 1:
        shares.append((budget.held, "attempts", None))
    left = Fraction(budget.delta) - sum(Fraction(delta) for delta, _, _ in shares)
    if left < 0:
        raise RiskcertError("The shares of delta exceed it. This is a fault in riskcert.")
    if left > budget.delta * _CRUMB:
        shares.append((float_down(left), "unspent", None))

    def entry(delta: float, key: str, index: int | None) -> LedgerEntry:
        proof = None if index is None else arguments[index].proof
        if (purpose := purpose_of(key, proof, budget.attempts)) is None:
            raise RiskcertError(f"No rule has the share {key!r}. This is a fault in riskcert.")
        return LedgerEntry(delta, key, purpose, index)

    return tuple(entry(*share) for share in shares)
