"""From the arguments of a library call to a table, and from its answers to a certificate."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Required
from riskcert.certificate.protocol import Scope, reading_for
from riskcert.certificate.quantities import Mean
from riskcert.errors import InputError
from riskcert.evidence.queries import Answers
from riskcert.evidence.table import LossTable, named
from riskcert.readers.opening import read_options, read_with
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument

Missing = Literal["refuse", "worst"]

LEADERS_LISTED = 100
"""Beside those that a gate requires, so many candidates get a claim."""


def table_of(
    losses: Any,
    scores: Any,
    loss_range: tuple[float, float] | None,
    missing: Missing,
    strict: bool,
    scope: Scope | None = None,
) -> LossTable:
    """With a `scope`, the table has the labels and measures that it needs."""
    if (losses is None) == (scores is None):
        raise InputError("Give either losses (lower is better) or scores= (higher is better).")
    source = scores if losses is None else losses
    if not isinstance(source, LossTable):
        direction: Literal["losses", "scores"] = "scores" if losses is None else "losses"
        options = read_options(direction=direction, loss_range=loss_range, missing=missing)
        source = read_with(source, reading_for([scope], options) if scope else options)
    elif scores is not None or loss_range is not None or missing != "refuse":
        raise InputError(
            "A table from riskcert.read already has its direction, range and rule for missing "
            "results. Give those to read, and pass the table as the first argument."
        )
    table: LossTable = source
    if scope and table.reopen and (needed := reading_for([scope], table.options)) != table.options:
        table = table.reopen(needed)
    table = table.settled(strict=strict)
    if table.options.judge and not (scope and scope.judge):
        raise InputError(
            "Only certify and compare can use a judge. Read the table without --judge."
        )
    try:
        "".join(table.names).encode()
    except UnicodeEncodeError:
        raise InputError("A candidate's name is not valid Unicode text. Rename it.") from None
    return table


def judge_of(losses: Any, judge: str | None) -> str | None:
    """A table that was read with a judge need not be told it again."""
    return losses.options.judge if judge is None and isinstance(losses, LossTable) else judge


def checked_name(given: object, table: LossTable, role: str) -> str:
    names = table.names
    if (name := named(str(given), names, table.aliases)) not in names:
        nearest = difflib.get_close_matches(name, names, n=3, cutoff=0)
        raise InputError(
            f"The {role} {name!r} is not among the table's {len(names)} candidates. "
            f"The nearest names are {', '.join(map(repr, nearest))}."
        )
    return name


def checked_required(require: str | Sequence[str], table: LossTable) -> Required:
    listed = [require] if isinstance(require, str | int) else list(require)
    checked = [
        each if each == "all" else checked_name(each, table, "required candidate")
        for each in listed
    ]
    return "all" if "all" in checked else tuple(dict.fromkeys(checked))


def table_mean(table: LossTable, *, zero_one: bool = False) -> Mean:
    """A mean of several results is not 0-1 by nature, even if every one happens to be."""
    loss = "0-1" if zero_one and not table.averaged else "bounded"
    return Mean(loss, table.scale, table.unit, table.worst_run)


def issue_for_table(
    arguments: Sequence[Argument],
    budget: Budget,
    table: LossTable,
    answers: Answers,
    seeds: Mapping[str, int] | None = None,
) -> Certificate:
    return issue(
        arguments,
        budget,
        premises=answers.premises(table),
        warnings=table.warnings,
        data_hash=answers.data_hash,
        seeds=seeds,
        reading=table.options,
        columns=table.columns,
    )
