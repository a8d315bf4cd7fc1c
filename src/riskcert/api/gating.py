"""`gate`: one certificate for all the requirements of a protocol."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from riskcert.api.scopes import Inquiry, Surveyed, issue_scoped, most_listed
from riskcert.bounds.rounding import float_down, share_of
from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Limit
from riskcert.certificate.proofs.selection import GivenPrior
from riskcert.certificate.proofs.worst import members
from riskcert.certificate.protocol import Protocol, Requirement, parse_protocol
from riskcert.errors import InputError, with_flags
from riskcert.evidence.grouping import Groups
from riskcert.evidence.queries import ask
from riskcert.evidence.table import LossTable
from riskcert.messages import listed, quoted
from riskcert.readers.opening import read_with
from riskcert.rules.assembly import with_gate, with_notes
from riskcert.rules.budget import Budget
from riskcert.rules.cheapest import cheapest_mixture
from riskcert.rules.claims import Argument
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior
from riskcert.rules.worst import Answered, argue_protocol, shortfalls


def gate(
    protocol: str | os.PathLike[str] | Mapping[str, Any],
    source: Any,
    *,
    note: Mapping[str, object] | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Certificate:
    """Certify that results meet every requirement of a protocol that was written before them.

    Args:
        protocol: A TOML file, or a mapping with the same keys.
        source: The results: anything that `read` takes. The protocol says how they are read.
        note: Your own words to record, such as {"commit": "9f2c"}.
        scheduler: The address of a Dask cluster to read on.
        progress: Show progress on standard error.

    Returns:
        A certificate that holds the protocol and its hash. `gate.passed` is the verdict, and
        `upper` bounds the greatest shortfall from any requirement.

    Examples:
        >>> everywhere = {"by": "lang", "min_score": 0.6}
        >>> protocol = {"read": {"direction": "scores"}, "require": [everywhere]}
        >>> results = {"lang": ["en", "ja"] * 100, "correct": [1, 1, 1, 0] * 50}
        >>> gate(protocol, results).gate.passed
        False
    """
    text, plan = load_protocol(protocol)
    if isinstance(source, LossTable):
        raise InputError("A protocol says how its results are read. Give the files or the frame.")
    table = read_with(source, plan.reading(), scheduler=scheduler, progress=progress)
    return with_notes(gate_table(text, plan, table), note)


def load_protocol(given: str | os.PathLike[str] | Mapping[str, Any]) -> tuple[str, Protocol]:
    """The text keeps a file's line ends, so that its hash is the file's."""
    origin = "The protocol" if isinstance(given, Mapping) else f"The protocol {given}"
    try:
        saved = (
            msgspec.json.encode(given) if isinstance(given, Mapping) else Path(given).read_bytes()
        )
        text = saved.decode()
    except (OSError, UnicodeError, TypeError) as error:
        raise InputError(f"{origin} cannot be read: {error}. Give a TOML file in UTF-8.") from error
    return text, parse_protocol(text, origin)


def gate_table(text: str, plan: Protocol, table: LossTable) -> Certificate:
    """For a table that was read as the protocol says."""
    budget, pool = Budget(plan.delta, plan.attempts), _pool(plan, table.names)
    inquiries = [
        Inquiry(each, table, plan.options, each.baseline, seed=plan.seed) for each in plan.require
    ]
    queries = list(dict.fromkeys(each.query for each in inquiries))
    answers = ask(table, queries)
    found = dict(zip(queries, answers.summaries, strict=True))

    surveys = []
    for at, (requirement, inquiry) in enumerate(zip(plan.require, inquiries, strict=True), 1):
        groups = found[inquiry.query]
        try:
            _check_declared(requirement, groups)
            slices, tasks = requirement.slices, requirement.tasks
            surveys.append(list(inquiry.surveyed(groups, answers, slices, tasks)))
            requirement.ceiling(surveys[-1][0].quantity)
        except InputError as error:
            raise InputError(f"Requirement {at}: {with_flags(error)}") from error
    count = sum(map(len, surveys))
    delta = share_of(budget.available, 1, count) if plan.mixes else budget.available
    events = [
        [_Bounder(plan, requirement, each, len(pool) or 1, delta) for each in survey]
        for requirement, survey in zip(plan.require, surveys, strict=True)
    ]

    def answer(choices: Sequence[dict[str, int]]) -> list[Answered]:
        return [
            Answered(requirement, [bounder.argue(choices) for bounder in own])
            for requirement, own in zip(plan.require, events, strict=True)
        ]

    everyone = [{name: 1} for name in pool] or [{}]
    answered = answer(everyone)
    choices = _ranked(plan, answered, everyone)
    if not plan.costs and len(choices) > most_listed(count):
        answered = answer(choices := choices[: most_listed(count)])
    issued = issue_scoped([argue_protocol(text, answered, choices)], budget, table, answers)
    return with_gate(issued, Limit(max_risk=0.0))


class _Bounder:
    """One requirement on one slice, where each candidate has the protocol's part of δ."""

    def __init__(
        self, plan: Protocol, requirement: Requirement, found: Surveyed, choices: int, delta: float
    ) -> None:
        self._requirement, self._names = requirement, found.summary.names
        fixed = requirement.candidate
        masses = [
            float_down(plan.mass(None if fixed else name, choices)) * (fixed in (None, name))
            for name in self._names
        ]
        prior = Prior(np.array(masses), GivenPrior())
        self._event = Event(found.summary, prior, delta, found.quantity)

    def argue(self, choices: Sequence[dict[str, int]]) -> Argument:
        names = {name for weights in choices for name in members(self._requirement, weights)}
        return self._event.argue([Choice.on(self._names.index(name)) for name in sorted(names)])


def _pool(plan: Protocol, names: Sequence[str]) -> list[str]:
    """The candidates that may take the place of an unnamed one."""
    written = [name for each in plan.require for name in (each.candidate, each.baseline) if name]
    for name in (*written, *plan.costs, *plan.prior):
        if name not in names:
            raise InputError(
                f"The protocol names {quoted(name)}, but the results have the candidates "
                f"{listed(names, 20)}. Write each name as it stands there."
            )
    if all(each.candidate for each in plan.require):
        return []
    pool = sorted(plan.costs or plan.prior or {*names} - plan.baselines)
    if not {*pool} - plan.baselines:
        raise InputError("There is no candidate but the baselines. Add the results of one.")
    if len(pool) > 1 and not plan.choose:
        raise InputError(
            f"A requirement names no candidate, and the results have {listed(pool)}. Name the one "
            'that will ship with candidate = "NAME", or let any pass with choose = "best".'
        )
    return pool


def _check_declared(requirement: Requirement, groups: Groups) -> None:
    for key, declared, seen in (
        ("slices", requirement.slices, groups.slices),
        ("tasks", requirement.tasks, groups.tasks),
    ):
        if declared and requirement.others == "refuse" and (others := {*seen} - {*declared}):
            raise InputError(
                f"The results have the {key} {listed(sorted(others))}, which the protocol does not "
                f'list. Add them to {key}, or leave them uncovered with others = "ignore".'
            )


def _ranked(
    plan: Protocol, answered: Sequence[Answered], everyone: Sequence[dict[str, int]]
) -> list[dict[str, int]]:
    """Those that pass come first, by their cost if they have one, and then by their shortfall."""
    choices = list(everyone)
    if plan.mixes:
        names = [name for each in everyone for name in each]
        weights = cheapest_mixture(shortfalls(answered, everyone), [plan.costs[n] for n in names])
        mixture = {name: w for name, w in zip(names, weights or (), strict=False) if w}
        choices += [mixture] * (len(mixture) > 1)
    greatest = list(map(max, zip(*shortfalls(answered, choices), strict=True)))

    def place(at: int) -> tuple[Any, ...]:
        passes = greatest[at] <= 0
        cost = plan.cost(choices[at]) if plan.costs and passes else 0.0
        return not passes, cost, len(choices[at]), greatest[at]

    return [choices[at] for at in sorted(range(len(choices)), key=place)]
