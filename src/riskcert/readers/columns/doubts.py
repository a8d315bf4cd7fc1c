"""Where the cells speak against the roles that the columns were given.

The first rows raise some doubts outright, and mark the columns that all the rows must settle: the
clues of `rows/hidden_repeats.py`, and a column unlike its rivals, which matters only if it leads.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.records import Record
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.summary import Summary
from riskcert.messages import Message, listed, quoted, say
from riskcert.readers.cells import ANY_RESULT
from riskcert.readers.columns import names
from riskcert.readers.columns.contents import Column
from riskcert.readers.columns.names import Role, measure_in, names_a_model, plain, role_of
from riskcert.readers.columns.predictions import hits, holds_classes, predicts

_FEWEST_ROWS = 10
_VERDICTS = "y|n|t|f|hit|miss|win|lose|loss|tie|right|good|bad|ok|match|mismatch|partial"
# As p07, scan_3.png, an address and a hash are.
_SERIAL = r"^\pL\S*\d\S*$|^\S+(@|://)|^[\da-f]{8}"


class Clue(Record, frozen=True):
    """A column whose values all the rows must show.

    A "key" is named for a sampled thing, a "phrase" only looks like one, and a "code" could be any.
    """

    at: int
    kind: Literal["run", "key", "phrase", "code", "weight", "label", "split"]


class Oddity(Record, frozen=True):
    """A candidate that may be a status or a setting. `unlike` says how its rivals differ."""

    at: int
    constant: bool
    unlike: str


class ColumnFindings(Record, frozen=True):
    doubts: tuple[Doubt, ...] = ()
    clues: tuple[Clue, ...] = ()
    oddities: tuple[Oddity, ...] = ()


def _refused(template: str, /, **values: object) -> Doubt:
    return Doubt(say(template, **values), grave=True)


def _listed(columns: Sequence[Column]) -> str:
    return listed(each.name for each in columns)


def clue_in(column: Column) -> Clue | None:
    """Outputs and remarks are none: they recur because of the results, not of the sampling."""
    name = column.name if column.role is not Role.UNKNOWN else column.path[1]
    role = role_of(name)
    if role is Role.RUN:
        return Clue(column.at, "run")
    if role is Role.WEIGHT and not column.is_mostly_text:
        return Clue(column.at, "weight")
    if plain(name) in ("split", "subset", "set"):
        return Clue(column.at, "split")
    if column.is_fractional or column.is_two_valued:
        return None
    is_open = role is Role.UNKNOWN or plain(name) in ("prompt", "subject", "group")
    asks = is_open and (column.mostly("[?？]") or (role is Role.SETTING and column.is_prose))
    if asks or names.names_a_sampled_thing(name):
        return Clue(column.at, "key")
    if is_open and (column.mostly(_SERIAL) or (role is not Role.GROUP and column.is_prose)):
        return Clue(column.at, "phrase")
    if is_open and role is not Role.GROUP and (column.is_mostly_text or column.is_whole):
        return Clue(column.at, "code")
    return None


def is_sampled(clue: str, sizes: NDArray[np.int64], owners: int = 1) -> bool:
    """Whether groups of these sizes are patients or questions, and no categories.

    The less the column's name says, the more the sizes must. `owners` have each group once.
    """
    values = len(sizes) / owners
    if clue == "key" or not len(sizes):
        return bool(values > 1 and sizes.max() > 1)
    if clue == "phrase":
        return bool(values > 5 and np.mean(sizes > 1) >= 1 / 3)
    is_regular = np.median(sizes) > 1 and np.mean(sizes == np.median(sizes)) > 0.8
    return bool(values >= 10 and is_regular and sizes.mean() <= min(32, values))


def crossed(unused: list[Column]) -> Iterator[Doubt]:
    """Each trace has a row for each measure, say, though every row has an id of its own."""
    factors = [each for each in unused if each.is_text and each.role is Role.UNKNOWN]
    factors += [each for each in unused if plain(each.name) == "metric"]
    for key in (each for each in unused if clue_in(each) == Clue(each.at, "key")):
        times = key.keys.unique_counts().to_numpy()
        for factor in factors if len(times) >= 5 and times.max() > 1 else ():
            complete = np.mean(times == factor.keys.n_unique()) > 0.8
            if complete and key.pairs_with(factor) == len(key.keys):
                yield _refused(
                    "Each {key!r} has a row for each {factor!r}. If that names models or measures, "
                    "give {id=key} {candidate=factor}, and choose a measure with {only=}. If the "
                    "rows are results of one kind, give {cluster=key}.",
                    key=key.name,
                    factor=factor.name,
                )


def wrong_direction(results: list[Column], *, scores: bool) -> Iterator[Doubt]:
    if found := names.against_direction([each.name for each in results], scores=scores):
        kinds = ("scores", "losses") if scores else ("losses", "scores")
        yield _refused(
            "{found} would be read as {ours}, but the name says {theirs}. Give {direction=theirs}, "
            "or if {better} is better there after all, add {keep=kept}.",
            found=listed(found),
            ours=kinds[0],
            theirs=kinds[1],
            better="higher" if scores else "lower",
            kept=tuple(found) if len(found) > 1 else found[0],
        )


def percentages(results: list[Column]) -> Iterator[Doubt]:
    for column in (each for each in results if 0 < each.present.max(initial=0) <= 1):
        yield _refused(
            "The workbook shows percentages, and the column {name!r} holds fractions such as 0.4 "
            "for 40%. Leave out {loss_range=}, or save it as CSV.",
            name=column.name,
        )


def other_results(results: list[Column], unused: list[Column]) -> Iterator[Doubt]:
    """The results were chosen for their name or their place, and an unused column is as likely."""
    may_be_status = all(
        each.is_constant or plain(each.name) in ("error", "success") for each in results
    )
    if others := [
        each
        for each in unused
        if role_of(each.path[1]) in (Role.UNKNOWN, Role.VALUE)
        and not (names.names_a_status(each.name) or names.may_be_expense(each.name))
        and (each.is_varying_number or (each.is_constant and measure_in(each.name)))
        and (may_be_status or each.in_range.mean() >= (1 if each.is_whole else 0.9))
    ]:
        yield _refused(
            "The results could be in {results} or in {others}. Name the one column with {value=}, "
            "or if several are candidates, name those with {only=}.",
            results=_listed(results),
            others=_listed(others),
        )


def predictions(results: list[Column], unused: list[Column]) -> Iterator[Doubt]:
    """Beside a class, fractions may be confidences. Beside a guess, results may be its label."""
    classes = [e for e in unused if e.role in (Role.LABEL, Role.PREDICTION) and holds_classes(e)]
    guesses = [e for e in unused if e.role is Role.CONFIDENCE or names.names_a_prediction(e.name)]
    if classes and all(map(_may_be_confidence, results)):
        beside, what = classes, "confidences"
    elif guesses and not any(each.role is Role.LABEL for each in classes):
        beside, what, results = guesses, "labels", list(filter(_may_be_label, results))
    else:
        return
    if results:
        yield _refused(
            "{results} may hold {what}, beside {beside}, which say nothing of being right. Name "
            "the right answers with {label=} and the predicted ones with {value=}, or if these are "
            "results, name them with {only=}.",
            beside=_listed(beside),
            results=_listed(results),
            what=what,
        )


def _may_be_confidence(column: Column) -> bool:
    if plain(column.name).endswith(("score", "scores")):
        return column.is_fractional
    return column.is_fractional and column.spelling == "decimals" and not measure_in(column.name)


def _may_be_label(column: Column) -> bool:
    is_outcome = measure_in(column.name) in (None, "success", "failure", "is", "has")
    return column.is_whole and is_outcome and not names_a_model(column.name)


def checks(rivals: Sequence[str], unused: list[Column]) -> Iterator[Doubt]:
    """Measures of one model are no rivals: the easiest would pass the gate."""
    measures = [each for each in map(measure_in, rivals) if each]
    are_named = 2 * len(measures) >= len(rivals)
    texts = [each for each in unused if each.is_mostly_text]
    has_one_answer = sum(each.role is Role.PREDICTION for each in texts) == 1
    has_one_answer |= sum(each.role is Role.LABEL and each.is_prose for each in texts) == 2
    if len(rivals) > 1 and (
        any(plain(each).split("_")[0] == "human" for each in rivals)  # beside its judges
        or (are_named and len({*measures}) > 1)
        or ((are_named or has_one_answer) and not any(map(names_a_model, rivals)))
    ):
        yield _refused(
            "{rivals} look like different measures of one model, and the easiest would be "
            "certified. Name one with {value=}, or the candidates with {only=}.{judge}",
            rivals=listed(rivals),
            judge=say(" Name a judge of trusted labels with {judge=}.")
            if {"human", "judge"} & {*measures}
            else "",
        )


def verdicts_as_text(unused: list[Column]) -> Iterator[Doubt]:
    """Results in a spelling that cannot be read may be the very ones that the user meant."""
    for column in filter(_may_be_rival_text, unused):
        filled = column.answers.filter(column.answers != "")
        # What is left of "Yes.", "**3**", "PASS (0.9)" or, on a wider range, "4 stars".
        unit = r"|^(\d+) \pL+$" if column.scale.high > 1 else ""
        cores = filled.str.replace(rf"^\W*(\d+(?:\.\d+)?|\pL+)(?:\W*$| [(\[].*){unit}", "$1$2")
        numbers, _ = ANY_RESULT.parse(cores)
        fits = (numbers >= column.scale.low) & (numbers <= column.scale.high)
        fits |= cores.str.contains(f"^({_VERDICTS})$").to_numpy()
        out_of = filled.str.extract(r"^[\d.]+ ?/ ?(\d+)$")
        if filled.n_unique() > 1 and (fits.mean() > 0.9 or (out_of[0] and out_of.n_unique() == 1)):
            yield _refused(
                "The column {name!r} ({cells}) is text, but looks like results. Write them as "
                "plain numbers, or if they are none, give {ignore=name}.",
                name=column.name,
                cells=listed(filled.head(3)),
            )


def _may_be_rival_text(column: Column) -> bool:
    return column.role is Role.UNKNOWN and column.is_text and not names.names_a_status(column.name)


def unpaid_rivals(unused: list[Column], label: Column | None) -> Iterator[Doubt]:
    """A rival that is left out was tried too, and paying for it is true whatever it is."""
    if label:
        rivals = [e for e in unused if e.role is Role.UNKNOWN and len({*e.answers}) > 1]
        rivals = [each for each in rivals if predicts(each, label)]
    else:
        rivals = [e for e in filter(_may_be_rival_text, unused) if len({*e.answers} - {""}) == 2]
    if rivals:
        text = say(
            "What was left out may hold other candidates, so the bound pays for it: {rivals}. If "
            "it holds none, name it in {ignore=}.",
            rivals=_listed(rivals),
        )
        yield Doubt(text, rivals=len(rivals))


def oddities(
    results: list[Column], vouched: list[Column], label: Column | None
) -> Iterator[Oddity]:
    filled = [each for each in results if len(each.present) or label]
    # A few rivals show whether they all agree, and a wide table has thousands.
    rivals = ([each for each in filled if not each.is_constant] or filled)[:20]
    sweep = {_unnumbered(each) for each in rivals if not each.is_constant}
    for column in filled if len(results) > 1 else ():
        if label:  # a copy of the label predicts it perfectly
            constant, unlike = column.role is not Role.PREDICTION and all(hits(column, label)), ""
        else:
            others = [each for each in rivals if each is not column]
            constant, unlike = column.is_constant, _unlike(column, others) if others else ""
        is_numbered = column.is_constant and _unnumbered(column) in sweep
        if (constant or unlike) and not (is_numbered or column in vouched):
            yield Oddity(column.at, constant, unlike)


def _unnumbered(column: Column) -> str:
    """Beside model_1 and model_2, even a perfect model_3 is a model."""
    return re.sub(r"[\d.]+", "#", column.name)


def _unlike(column: Column, rivals: list[Column]) -> str:
    spellings = {each.spelling for each in rivals}
    # One rival alone sets no standard for numbers, unless it is plainly a model.
    is_clear = len(rivals) > 1 or column.spelling == "words" or names_a_model(rivals[0].name)
    if (
        is_clear
        and spellings != {column.spelling}
        and len(spellings) == 1
        and not names_a_model(column.name)
    ):
        return f"holds {column.spelling}, and its rivals hold {spellings.pop()}"
    if _is_named_as_check(column.name) and not any(_is_named_as_check(e.name) for e in rivals):
        return "is named like one, and its rivals are not"
    (parent, leaf), *others = (each.path for each in (column, *rivals))
    if parent and all(a and parent != a and leaf != b for a, b in others):
        return f"is nested under {quoted(parent)}, and its rivals are not"
    return ""


def _is_named_as_check(name: str) -> bool:
    return bool(names.names_a_status(name) or measure_in(name)) and not names_a_model(name)


def winner_doubts(
    odd: Mapping[str, Oddity], summary: Summary, *, seek_judge: bool, named: Sequence[str] = ()
) -> Iterator[Doubt]:
    """What only all the rows can show: which candidates lead, and how much is missing."""
    losses, n = summary.losses.totals(), summary.n
    leading = np.sort(losses)[int(len(losses) > 2)]  # the best may be a baseline
    signs = {}
    for at, name in enumerate(summary.names):
        if (oddity := odd.get(name)) and losses[at] <= leading and losses[at] < losses.max():
            knots = np.flatnonzero(summary.tallies[0].masses[at])
            is_even = not len(knots) or np.ptp(knots) <= (0 if summary.losses.is_zero_one else 1)
            is_constant = oddity.constant and is_even and n >= _FEWEST_ROWS
            signs[name] = "has the same result in every row" if is_constant else oddity.unlike
    if found := [name for name, sign in signs.items() if sign]:
        yield _refused(
            "{found} may be a status, a setting or a check, and would beat the candidates: "
            "{first!r} {sign}. Leave out what is no candidate with {ignore=}, or give {keep=kept}.",
            found=listed(found),
            first=found[0],
            sign=signs[found[0]],
            kept=tuple(found) if len(found) > 1 else found[0],
        )
    missing = losses + summary.tallies[1].totals() - n
    if seek_judge and n >= _FEWEST_ROWS and n / 2 < missing.max() < n and missing.min() < 1:
        sparse, full = (summary.names[at] for at in (missing.argmax(), missing.argmin()))
        if sparse not in named and full not in named:
            yield Doubt(partly_labelled(sparse, full), grave=True)


def partly_labelled(sparse: str, full: str) -> Message:
    return say(
        "The column {sparse!r} is empty in most rows, and {full!r} in none. If {full!r} is a "
        "judge, certifying it says nothing of the true labels: give {value=sparse} {judge=full}. "
        "If both are candidates, name them with {only=}.",
        sparse=sparse,
        full=full,
    )
