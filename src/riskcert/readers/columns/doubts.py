"""Where the cells speak against the roles that the columns were given.

The first rows raise some doubts outright, and mark the columns that all the rows must settle: text
that may hide repeats, and a column unlike its rivals, which matters only if it wins.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from riskcert.certificate.records import Record
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.summary import Summary
from riskcert.messages import listed, quoted
from riskcert.readers.cells import ANY_RESULT, as_answer
from riskcert.readers.columns.contents import Column
from riskcert.readers.columns.names import Role, may_be_cluster, measure_in, plain, role_of

_FEWEST_ROWS = 10
_MAY_HIDE_REPEATS = (Role.UNKNOWN, Role.SETTING)


class Clue(Record, frozen=True):
    """An unused column whose recurring values may show repeats that the ids hide."""

    at: int
    kind: Literal["run", "named question", "question", "key", "phrase", "code"]


class Oddity(Record, frozen=True):
    """A candidate that may be a status or a setting. `unlike` says how its rivals differ."""

    at: int
    constant: bool
    unlike: str


class ColumnFindings(Record, frozen=True):
    doubts: tuple[Doubt, ...] = ()
    clues: tuple[Clue, ...] = ()
    oddities: tuple[Oddity, ...] = ()


def clues(unused: list[Column]) -> Iterator[Clue]:
    for column in unused:
        name, role = plain(column.name), column.role
        if role is Role.RUN:
            yield Clue(column.at, "run")
        elif role is Role.CONTENT or name in ("prompt", "task_id"):
            yield Clue(column.at, "named question")
        elif role is Role.PLAIN_ID or re.search("_(uu)?id$", name) or may_be_cluster(name):
            yield Clue(column.at, "key")
        elif role in _MAY_HIDE_REPEATS and column.is_mostly_text:
            asks = column.keys.str.contains("[?？]").sum() * 2 > len(column.keys)
            yield Clue(column.at, "question" if asks else "phrase" if column.is_prose else "code")
        elif role in _MAY_HIDE_REPEATS and column.is_whole and column.keys.n_unique() >= 10:
            yield Clue(column.at, "code")


def crossed(unused: list[Column], found: tuple[Clue, ...]) -> Iterator[Doubt]:
    """Each trace has a row for each measure, say, though every row has an id of its own."""
    suspects = {clue.at for clue in found if clue.kind in ("key", "question")}
    factors = [each for each in unused if each.is_text and each.role is not Role.RUN]
    for key in (each for each in unused if each.at in suspects):
        times = key.keys.unique_counts().to_numpy()
        for factor in factors if len(times) >= 5 and times.max() > 1 else ():
            complete = np.mean(times == factor.keys.n_unique()) > 0.8
            if complete and key.pairs_with(factor) == len(key.keys):
                one, other = quoted(key.name), quoted(factor.name)
                text = (
                    f"Each {one} has a row for each {other} ({listed(sorted({*factor.keys}))}), "
                    f"and those would be pooled as different examples. Say --id {one} --candidate "
                    f"{other}, and choose a measure with --only; or if the rows are independent "
                    f"results of one measure, say --ignore {one}."
                )
                yield Doubt(text, grave=True)


def second_value(value: Column, unused: list[Column]) -> Iterator[Doubt]:
    """A long table's results were taken from one column for its name alone."""
    others = [
        each.name
        for each in unused
        if each.role is Role.UNKNOWN
        and (each.looks_like_results or (value.is_constant and each.is_varying_number))
    ]
    if others:
        may_be_status = re.search("error|success|pass|result|outcome", plain(value.name))
        text = (
            f"The results were taken from the column {quoted(value.name)}, but {listed(others)} "
            "could hold them too. Name the right one with --value."
        )
        yield Doubt(text, grave=value.is_constant or bool(may_be_status))


def measures(results: list[Column], unused: list[Column]) -> Iterator[Doubt]:
    """Measures of one model are no rivals: the easiest would pass the gate."""
    if len(results) < 2:
        return
    texts = [each for each in unused if each.is_mostly_text]
    answers = [each for each in texts if each.role is Role.PREDICTION]
    references = [each for each in texts if each.role is Role.LABEL and each.is_prose]
    replies = [each for each in texts if each.role is Role.UNKNOWN and each.is_prose]
    named = {measure_in(each.name) for each in results} - {None}
    fractional = not any(each.is_whole for each in results)
    grave = len(named) > 1 or (fractional and (len(answers) == 1 or len(references) == 2))
    if grave or len(answers) == 1 or (fractional and len(replies) == 1):
        text = (
            f"The columns {listed(each.name for each in results)} look like different measures of "
            "one model rather than rivals, and the easiest would be certified. Name one with "
            "--value, or the candidates with --only."
        )
        yield Doubt(text, grave)


def dropped(results: list[Column], unused: list[Column]) -> Iterator[Doubt]:
    """A rival that is spelled in some other way was tried too, so it has to be paid for."""
    for column in unused:
        if column.role is not Role.UNKNOWN or not column.is_text:
            continue
        filled = column.keys.filter(column.keys != "")
        # What is left of "Yes.", "**3**", "PASS (0.9)" or, on a wider range, "4 stars".
        unit = r"|^(\d+) \pL+$" if column.scale.high > 1 else ""
        cores = filled.str.replace(rf"^\W*(\d+(?:\.\d+)?|\pL+)(?:\W*$| [(\[].*){unit}", "$1$2")
        numbers, _ = ANY_RESULT.parse(cores)
        in_range = (numbers >= column.scale.low) & (numbers <= column.scale.high)
        out_of = filled.str.extract(r"^[\d.]+ ?/ ?(\d+)$")
        grave = bool(in_range.mean() > 0.9 or (out_of[0] and out_of.n_unique() == 1))
        values = {*filled.str.to_lowercase()}
        among = results[0].at < column.at < results[-1].at
        if grave or (len(values) == 2 and (among or values <= {*"yntf"})):
            text = (
                f"The column {quoted(column.name)} ({listed(filled.head(3))}) is left out as text, "
                "but looks like a candidate's results. Write them as plain numbers, or if they "
                f"are none, say --ignore {quoted(column.name)}."
            )
            yield Doubt(text, grave and len(values) > 1)


def nested_results(results: list[Column], fields: list[Column]) -> Iterator[Doubt]:
    """Structs beside the results hold details such as token counts, unless they hold rivals."""
    if names := [
        each.name
        for each in fields
        if each.looks_like_results and role_of(each.path[1]) in (Role.UNKNOWN, Role.VALUE)
    ]:
        text = (
            f"The results were taken from {listed(each.name for each in results)}, but the nested "
            f"{listed(names)} could hold results too. Name the candidates with --only, or the one "
            "column of results with --value."
        )
        yield Doubt(text, grave=all(each.is_constant for each in results))


def absent_labels(label: Column) -> Iterator[Doubt]:
    if words := sorted({*as_answer(label.cells)} & {"none", "error", "timeout", "missing"}):
        yield Doubt(
            f"The labels include {listed(words)}, and a prediction that says the same counts as "
            "right. If that means no label, empty those cells and say --missing worst. If it is a "
            f"class, say --keep {quoted(label.name)}."
        )


def oddities(results: list[Column], settled: list[Column]) -> Iterator[Oddity]:
    filled = [each for each in results if len(each.present)]
    # A few rivals show whether they all agree, and a wide table has thousands.
    rivals = ([each for each in filled if not each.is_constant] or filled)[:20]
    alike = len({(each.spelling, each.path[0]) for each in filled}) == 1
    for column in filled if len(results) > 1 else ():
        unlike = "" if alike else _unlike(column, [each for each in rivals if each is not column])
        if (column.is_constant or unlike) and column not in settled:
            yield Oddity(column.at, column.is_constant, unlike)


def _unlike(column: Column, rivals: list[Column]) -> str:
    """1 and 1.0 are told apart only in a constant, where nothing else gives a setting away."""
    own, *theirs = (each.spelling[column.is_constant] for each in (column, *rivals))
    agree = column.is_constant or (len(theirs) > 1 and len({*theirs}) == 1)
    if rivals and own not in theirs and (agree or (own == "words" and rivals[0].is_whole)):
        return f"it is written in {own} and its rivals are not"
    (parent, leaf), *others = (each.path for each in (column, *rivals))
    nested = column.is_constant or any(each for each, _ in others)
    if parent and rivals and nested and not any(parent == a or leaf == b for a, b in others):
        return f"it is nested under {quoted(parent)} and its rivals are not"
    return ""


def winner_doubts(
    odd: Mapping[str, Oddity], summary: Summary, *, seek_judge: bool
) -> Iterator[Doubt]:
    """What only all the rows can show: which candidate wins, and how much is missing."""
    losses, n = summary.losses.totals(), summary.n
    for at, name in enumerate(summary.names):
        if (oddity := odd.get(name)) and losses[at] <= losses.min():
            knots = np.flatnonzero(summary.tallies[0].masses[at])
            spread = np.ptp(knots) if len(knots) else 0
            constant = oddity.constant and spread <= (0 if summary.losses.is_zero_one else 1)
            signs = ["it has the same value in every row"] * bool(constant and n >= _FEWEST_ROWS)
            if signs := signs + [oddity.unlike] * bool(oddity.unlike):
                text = (
                    f"The best column, {quoted(name)}, may be a status or a setting: "
                    f"{'; '.join(signs)}. Leave it out with --ignore, or name the candidates with "
                    "--only."
                )
                yield Doubt(text, grave=len(signs) == 2)
    missing = losses + summary.tallies[1].totals() - n
    if seek_judge and 2 * missing.max() > n > 0 and missing.min() < 1:
        yield Doubt(
            partly_labelled(*(summary.names[at] for at in (missing.argmax(), missing.argmin())))
        )


def partly_labelled(sparse: str, full: str) -> str:
    return (
        f"The column {quoted(sparse)} is empty in most rows, and {quoted(full)} in none. If "
        f"{quoted(full)} is a judge, certifying it says nothing of the true labels: say "
        f"--value {quoted(sparse)} --judge {quoted(full)}. If both are candidates, name the "
        "complete ones with --only."
    )
