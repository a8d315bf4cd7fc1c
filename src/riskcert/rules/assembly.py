"""Putting arguments together on one ledger."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from msgspec.structs import replace

from riskcert.certificate.document import FORMAT_VERSION, MIRRORED, Certificate
from riskcert.certificate.proofs import AnyProof
from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import Assumption, Claim, LedgerEntry, premises_of
from riskcert.errors import RiskcertError
from riskcert.rules.budget import Budget


@dataclass(frozen=True)
class Argument:
    """A proof, the shares of δ that it spends, the claims that follow and what they assume."""

    proof: AnyProof
    shares: tuple[LedgerEntry, ...]
    claims: tuple[Claim, ...]
    assumptions: tuple[Assumption, ...] = ()


def declared(text: str) -> Assumption:
    return Assumption("declared", text)


def checked(text: str) -> Assumption:
    return Assumption("checked", text)


def issue(
    arguments: Sequence[Argument],
    budget: Budget,
    *,
    assumptions: Iterable[Assumption] = (),
    data_hash: str | None = None,
    model_hash: str | None = None,
    seeds: Mapping[str, int] | None = None,
    reading: ReadOptions | None = None,
) -> Certificate:
    """The certificate of all the arguments together. The first claim is its headline."""
    claims: list[Claim] = []
    ledger: list[LedgerEntry] = []
    for index, argument in enumerate(arguments):
        claims += (replace(claim, proof=index) for claim in argument.claims)
        ledger += (replace(share, proof=index) for share in argument.shares)
    ledger += budget.reserve()
    if sum(Fraction(entry.delta) for entry in ledger) > Fraction(budget.delta):
        raise RiskcertError("The shares of delta exceed it. This is a fault in riskcert.")

    premises = [premises_of(each.proof, each.claims[0].unit) for each in arguments]
    stated = [
        *(declared(text) for needed in premises for text in needed),
        *assumptions,
        *(assumption for argument in arguments for assumption in argument.assumptions),
    ]
    if budget.attempts > 1:
        stated.append(declared(f"This is one of at most {budget.attempts} attempts on these rows."))
    return Certificate(
        format_version=FORMAT_VERSION,
        **{name: getattr(claims[0], name) for name in MIRRORED},
        delta=budget.delta,
        ledger=tuple(ledger),
        assumptions=tuple(dict.fromkeys(stated)),
        claims=tuple(claims),
        data_hash=data_hash,
        model_hash=model_hash,
        seeds=dict(seeds or {}),
        reading=reading,
        proofs=tuple(argument.proof for argument in arguments),
    )
