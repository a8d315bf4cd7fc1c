"""Whether a column that has no other role holds a candidate's results.

A name alone neither admits a column nor leaves it out: where the cells disagree, the user decides.
"""

import re
from dataclasses import dataclass

from riskcert.errors import InputError
from riskcert.messages import listed, quoted
from riskcert.readers.cells import as_answer
from riskcert.readers.columns.contents import Column, summarises
from riskcert.readers.columns.names import Role, may_be_expense, plain

_KEYS = (Role.INDEX, Role.EXAMPLE_ID, Role.PLAIN_ID, Role.OTHER_ID, Role.RUN)
_BESIDE_RESULTS = (Role.MEASUREMENT, Role.REMARK, Role.CONTENT, Role.GROUP, Role.SUMMARY)


@dataclass(frozen=True)
class CandidateTest:
    """With a `label`, results are predictions."""

    sheet: str
    label: Column | None

    def predicts(self, column: Column) -> bool:
        """Whether the column ever gives one of the labels, other than by counting through them."""
        if (label := self.label) is None:
            return False
        fractional = len(column.present) and not column.is_whole and not column.is_mostly_text
        if label.is_whole and fractional:
            raise InputError(
                f"In {self.sheet}, the column {quoted(column.name)} holds fractions, but the "
                "labels are whole numbers. Give predicted labels, or leave it out with --ignore."
            )
        if column.counts_rows(first=True) and not label.counts_rows(first=True):
            return False
        return column.is_empty or bool(_answers(column) & _answers(label))

    def could_be_result(self, column: Column, *, has_named: bool) -> bool:
        if column.role in _KEYS or column.role in _BESIDE_RESULTS:
            return False
        if self.label:
            return column.role is Role.PREDICTION or (
                column.role not in (Role.LABEL, Role.VALUE) and self.predicts(column)
            )
        if column.role is Role.VALUE:
            return not column.is_text
        if column.is_text or (column.role is not Role.UNKNOWN and column.is_mostly_text):
            return False
        if column.role in (Role.LABEL, Role.PREDICTION):
            if has_named or not column.in_range.all():
                return False
            raise self._in_doubt(column, "labels or predictions", "give the labels with --label")
        if may_be_expense(column.name) and not column.is_two_valued:
            if has_named or (len(column.present) and not column.in_range.any()):
                return False
            raise self._in_doubt(column, "times or costs")
        if plain(column.name) in ("best", "oracle"):
            raise self._in_doubt(column, "the best result in each row")
        if column.name.startswith("Unnamed: "):
            raise self._in_doubt(column, "anything, as it has no name", "name it")
        counter = column.counts_rows(first=column.at == 0)
        if counter is None or (
            column.is_whole and re.search("_(idx|index|no|nr|number)$", plain(column.name))
        ):
            raise self._in_doubt(column, "serial numbers", "make it the id with --id")
        return not counter

    def check_left_out(self, column: Column, results: list[Column]) -> None:
        """A rival called "reasoning" or "median" was tried too, so it has to be paid for."""
        if column.role in (Role.UNKNOWN, Role.RUN, Role.LABEL):
            return
        if self.label:
            answers = _answers(column)
            resembles = len(answers) > 1 and answers <= _answers(self.label)
            resembles = resembles and not (column.role in _KEYS or _is_a_trait(column))
        elif column.role is Role.SUMMARY:
            resembles = column.looks_like_results and not summarises(column, results)
        elif _is_a_trait(column):
            resembles = column.is_two_valued
        elif column.role in _KEYS:
            resembles = column.looks_like_results and (
                not column.is_whole or (column.is_two_valued and len(column.present) > 2)
            )
        else:
            resembles = column.looks_like_results
        if resembles:
            raise self._in_doubt(column, "what its name says")

    def _in_doubt(self, column: Column, what: str, remedy: str = "rename it") -> InputError:
        return InputError(
            f"In {self.sheet}, the column {quoted(column.name)} ({listed(column.keys.head(3))}) "
            f"could hold results, or {what}. Take it for a candidate with --keep, leave it out "
            f"with --ignore, or {remedy}."
        )


def _is_a_trait(column: Column) -> bool:
    """Of the example or the run, as a difficulty or a latency is. These are often numbers."""
    return column.role in (Role.MEASUREMENT, Role.GROUP)


def _answers(column: Column) -> set[str]:
    return {*as_answer(column.cells)} - {""}
