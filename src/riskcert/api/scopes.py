"""Slices, macro averages, pass@k and judges of a table, for `certify`, `compare` and protocols."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskcert.api.arguments import LEADERS_LISTED, issue_for_table, table_mean
from riskcert.bounds.rounding import share_of
from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Limit, Required
from riskcert.certificate.proofs.methods import UNEQUAL_MEANS
from riskcert.certificate.protocol import Scope
from riskcert.certificate.quantities import AnyQuantity, Judged, Macro, Mean, Measured, OnSlice
from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt, refuse_if_due
from riskcert.evidence.grouping import GroupQuery, Groups
from riskcert.evidence.judging import judge_doubts
from riskcert.evidence.queries import Answers, ask
from riskcert.evidence.summary import Summary
from riskcert.evidence.table import LossTable
from riskcert.messages import listed, quoted
from riskcert.rules.assembly import with_gate
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.rules.methods.bound import Bound
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior
from riskcert.rules.worst import argue_worst_slice

_MOST_VALUES = 1000
_MOST_BOUNDS_LISTED = 2000


def refuse_beside(scope: Scope, bound: Bound | None, others: Mapping[str, object]) -> None:
    """`others` are the options that need one plain mean, each None unless it was given."""
    given = [flag for flag, value in others.items() if value is not None]
    given += [f"The {bound.name} bound"] if bound and not bound.per_candidate else []
    own = "--by" if scope.by else "--macro" if scope.macro else "--pass-at"
    own = "--judge" if scope.judge else own
    for flag in given:
        raise InputError(
            f"{flag} cannot be combined with {own}, which bounds single candidates under a prior "
            "fixed in advance. Leave one out. A protocol can choose a mixture."
        )


class Surveyed(NamedTuple):
    """The quantity of one slice, or of all the rows, and its summary."""

    quantity: AnyQuantity
    summary: Summary


@dataclass(frozen=True)
class Inquiry:
    """A scope, as it is put to one table. `read` are the options that the user wrote."""

    scope: Scope
    table: LossTable
    read: ReadOptions
    baseline: str | None = None
    bound: Bound | None = None
    seed: int = 0
    two_sided: bool = False

    def _mean(self, *, zero_one: bool = False) -> Mean:
        if measure := self.scope.measure(self.read):
            worst_run = self.table.worst_run and not measure.reduces_runs
            return Mean("bounded", measure.scale(self.table.scale), self.table.unit, worst_run)
        return table_mean(
            self.table, zero_one=zero_one and not (self.scope.macro or self.scope.judge)
        )

    @property
    def query(self) -> GroupQuery:
        variable = self.scope.quantity(self._mean(), self.read, self.baseline)
        whole_counts = self.bound is None or self.bound.whole_counts
        return GroupQuery(variable, self.scope.by, self.scope.macro, whole_counts, self.two_sided)

    def surveyed(
        self,
        groups: Groups,
        answers: Answers,
        slices: Sequence[str] | None = None,
        tasks: Sequence[str] | None = None,
    ) -> Iterator[Surveyed]:
        """For the declared `slices` and `tasks`, or else for those that the table has."""
        scope, mean = self.scope, self._mean(zero_one=answers.zero_one)
        values: Sequence[str | None] = slices or _few(groups.slices, scope.by) or (None,)
        dealt = tasks or _few(groups.tasks, scope.macro)
        if groups.judged and not any(rows.hands for rows in groups.judged_slices.values()):
            raise InputError(
                "A candidate has no trusted label, or none on an example where the baseline has "
                "one. Label a random sample, and name that column with --value."
            )
        may_deal_apart = self.bound is None or self.bound.name in UNEQUAL_MEANS
        smallest = groups.smallest(values, dealt) if may_deal_apart else 0
        for value in values:
            lacking = [] if tasks else [t for t in dealt if (value, t) not in groups.cells]
            if lacking and value in groups.slices:
                raise InputError(
                    f"The slice {quoted(value)} has no example of the tasks {listed(lacking)}, so "
                    "it has no macro average over them. Leave out --by or --macro."
                )
            quantity = scope.quantity(
                mean,
                self.read,
                self.baseline,
                value=value,
                tasks=dealt,
                seed=self.seed,
                labels=groups.fewest_labels,
                smallest=smallest,
            )
            yield Surveyed(quantity, groups.summary(quantity))


def _few(values: list[str], column: str | None) -> list[str]:
    if len(values) > _MOST_VALUES:
        raise InputError(
            f"The column {quoted(column)} has {len(values):,} values, such as {listed(values, 3)}. "
            f"Give a column that sorts the examples into at most {_MOST_VALUES:,} kinds."
        )
    return values


def most_listed(components: int) -> int:
    """How many candidates get claims, where each takes a bound in so many components."""
    return min(LEADERS_LISTED, max(1, _MOST_BOUNDS_LISTED // components))


def issue_scoped(
    arguments: Sequence[Argument], budget: Budget, table: LossTable, answers: Answers
) -> Certificate:
    """Without the table's words on a plain mean, where no claim is about one."""
    asked = [leaf.quantity for argument in arguments for leaf in argument.proof.leaves()]
    measures = [measured.results if (measured := q.layer(Measured)) else None for q in asked]
    columns = [{each.column for each in (q.layer(OnSlice), q.layer(Macro)) if each} for q in asked]
    idle = {"tasks-pooled"} if all("task" in own for own in columns) else set()
    if all(each and each.reduces_runs for each in measures):
        idle |= {"repeats-mean", "repeats-worst"}
    premises = tuple(each for each in table.premises if each.code not in idle)
    dealt = (q.layer(Macro) or q.layer(Judged) for q in asked)
    seeds = next(({"deal": each.seed} for each in dealt if each), None)
    judged = [q.layer(Judged) for q in asked]
    if any(judged) and all(j or (m and m.value) for j, m in zip(judged, measures, strict=True)):
        answers = replace(answers, missing=0)  # an empty label is no missing result
    doubts = [
        text
        for groups in answers.summaries
        for text in judge_doubts(groups.names, list(groups.judged_slices.values()))
    ]
    refuse_if_due(map(Doubt, doubts), strict=table.options.strict)
    table = replace(table, premises=premises, doubts=(*table.doubts, *map(Doubt, doubts)))
    return issue_for_table(arguments, budget, table, answers, seeds)


def certify_scope(
    inquiry: Inquiry,
    budget: Budget,
    prior: Prior,
    limit: Limit,
    required: Required,
    two_sided: bool,
) -> Certificate:
    """With slices and a gate, the worst slice at the whole of δ; without one, each at its share."""
    worst_only = bool(inquiry.scope.by) and limit.is_set
    if worst_only and two_sided:
        raise InputError(
            "A gate with --by certifies the worst slice, from one side only. Leave out "
            "--two-sided, or leave out the limit to get an interval for each slice."
        )
    answers = ask(inquiry.table, [replace(inquiry, two_sided=two_sided).query])
    (groups,) = answers.summaries
    slices = list(inquiry.surveyed(groups, answers))
    delta = budget.available if worst_only else share_of(budget.available, 1, len(slices))
    events = [
        Event(summary, prior, delta, quantity, bound=inquiry.bound, two_sided=two_sided)
        for quantity, summary in slices
    ]

    names, worst = groups.names, np.max([event.uppers() for event in events], axis=0)
    order = sorted(range(len(names)), key=lambda at: (worst[at], names[at]))
    shown = order if required == "all" else order[: most_listed(len(events))]
    named = [] if required == "all" else map(names.index, required)
    choices = [Choice.on(at) for at in dict.fromkeys([*shown, *named])]
    arguments = [event.argue(choices) for event in events]
    if worst_only:
        arguments = [argue_worst_slice(arguments)]
    arguments.sort(key=lambda argument: -argument.claims[0].upper)
    told = [] if worst_only else groups.judge_premises(arguments[0].proof.about(), names[order[0]])
    table = replace(inquiry.table, premises=(*inquiry.table.premises, *told))
    return with_gate(issue_scoped(arguments, budget, table, answers), limit, required)
