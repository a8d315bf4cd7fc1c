"""Which columns hold the ids, the candidates and the results."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from riskcert.certificate.reading import CANDIDATE, ReadOptions
from riskcert.certificate.records import Scale
from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt
from riskcert.messages import listed, quoted
from riskcert.readers.cells import Notation
from riskcert.readers.columns import doubts
from riskcert.readers.columns.candidates import CandidateTest
from riskcert.readers.columns.contents import Column, ends_in_totals, sample_columns
from riskcert.readers.columns.doubts import ColumnFindings, Oddity
from riskcert.readers.columns.names import Role, matching, no_such_column, plain
from riskcert.readers.sheets import Sheet


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Columns by position. A long table has `candidate`; a wide one has `names` for its `values`.

    `guessed_id` is set where nothing but its place made a column the id, so repeats prove nothing.
    `numbered` ids are a saved row index, which a split must not tell from no index.
    `watched` columns must not differ between an example's repeats.
    `guessed_parts` is set where nothing says that files with these columns are not rivals.
    `totals_in` are the columns where a totals row has its label; `totals_row` has none.
    `unused` is None for a harness's log, whose columns are riskcert's own.
    `chosen` is set where --only named columns, so that it has no candidates left to choose.
    `labels` and `measures` follow those options. A measure maps each of `values` to its own column.
    `slice_in_id` is set where the last of `id` is there only because ids may recur in slices.
    """

    header: tuple[str, ...]
    values: tuple[int, ...]
    names: tuple[str, ...] = ()
    id: tuple[int, ...] = ()
    candidate: tuple[int, ...] = ()
    cluster: int | None = None
    label: int | None = None
    slice_in_id: bool = False
    labels: tuple[int, ...] = ()
    measures: tuple[dict[int, int], ...] = ()
    guessed_id: bool = False
    numbered: bool = False
    watched: tuple[int, ...] = ()
    guessed_parts: bool = False
    totals_in: tuple[int, ...] = ()
    totals_row: int | None = None
    unused: tuple[int, ...] | None = None
    chosen: bool = False
    findings: ColumnFindings = field(default_factory=ColumnFindings)
    note: str = ""

    @property
    def is_open(self) -> bool:
        """Whether --only is yet to be applied. A log's reader has applied it."""
        return self.unused is not None and not self.chosen

    @property
    def oddities(self) -> dict[str, Oddity]:
        names = dict(zip(self.values, self.names, strict=False))
        return {names[each.at]: each for each in self.findings.oddities if each.at in names}


_FREE_TO_VARY = (
    Role.INDEX,
    Role.PLAIN_ID,
    Role.RUN,
    Role.PREDICTION,
    Role.MEASUREMENT,
    Role.REMARK,
    Role.VALUE,
)


def find_layout(sheets: list[Sheet], options: ReadOptions, scale: Scale) -> Layout:
    """The layout that sheets with one header share."""
    name, header = sheets[0].name, sheets[0].header
    # Verdicts count as results here, so that --losses refuses them instead of passing them over.
    notation = Notation(Scale(scale.low, scale.high, scores=True), options.decimal)
    columns, rows, complete = sample_columns(sheets, notation) if header else ([], [], True)
    if not rows:
        raise InputError(f"{name} is empty. Give a table with at least one row of results.")
    finder = _Finder(sheets, columns, options)
    layout = finder.layout()
    results = [columns[at] for at in layout.values]
    one_part = len(sheets) == len(sheets[0].parts) == 1
    if complete and one_part and options.totals != "keep" and ends_in_totals(results):
        last = np.flatnonzero(~np.isnan(results[0].numbers))[-1]
        return replace(layout, totals_row=rows[last])
    return layout


class _Finder:
    """Gives out roles in turn; `free` holds the columns that have none yet."""

    def __init__(self, sheets: list[Sheet], columns: list[Column], options: ReadOptions) -> None:
        self.name, self.header = sheets[0].name, sheets[0].header
        self.columns, self.options = columns, options
        self.shows_percentages = any(each.shows_percentages for each in sheets)
        self.structs = [columns[at] for at in sheets[0].structs]
        unnamed = [each for each in columns if each.name.startswith("Unnamed: ")]
        self.blank = [each for each in unnamed if each.is_empty]
        self.index = [each for each in unnamed if each.at < sheets[0].index_levels]
        self.free = columns
        self.ignored = self._take(self._matching(options.ignore))
        self._take(self.blank)
        self.kept = self._take(self._matching(options.keep))
        self.only = self._take(self._matching(each for each in options.only if "*" not in each))
        self.fields = self._take([each for each in self.free if each.at in sheets[0].fields])

    def _matching(self, names: Iterable[str]) -> list[Column]:
        return [self.columns[at] for wanted in names for at in matching(self.header, wanted)]

    def _take(self, columns: list[Column]) -> list[Column]:
        taken = set(columns)
        self.free = [column for column in self.free if column not in taken]
        return list(dict.fromkeys(columns))

    def _given(self, flag: str, *names: str | None) -> list[Column]:
        found = []
        for wanted in (name for name in names if name is not None):
            if len(positions := matching(self.header, wanted)) != 1:
                raise no_such_column(self.name, self.header, wanted, flag)
            found.append(self.columns[positions[0]])
        self.fields = [each for each in self.fields if each not in found]
        return self._take(found)

    def _with_role(self, *roles: Role) -> list[Column]:
        return [column for column in self.free if column.role in roles]

    def _one(self, columns: list[Column], what: str, flag: str) -> list[Column]:
        if len(columns) > 1:
            self._check_distinct(columns)
            raise InputError(
                f"In {self.name}, any of the columns {listed(each.name for each in columns)} could "
                f"hold {what}. Name it with {flag}."
            )
        return self._take(columns)

    def layout(self) -> Layout:
        options = self.options
        ids, candidate = (
            self._given("--id", *options.id),
            self._given("--candidate", *options.candidate),
        )
        values, label = self._given("--value", options.value), self._given("--label", options.label)
        cluster = self._given("--cluster", options.cluster)
        labels = self._given("--by or --macro", *options.labels)
        self._take([each for each in self.free if self._is_measure(each)])
        self.kept = [each for each in self.kept if each not in label]  # its cells are all classes
        if set(values + self.kept + self.only) & set(ids + candidate + label + cluster + labels):
            raise InputError("A column of results cannot have another role too. Check the flags.")

        self.test = CandidateTest(self.name, label[0] if label else None)
        candidate = candidate or self._candidate_column(ids)
        ids = ids or self._named_id()
        guessed = [] if ids else self._guessed_id()
        ids = ids or guessed
        if candidate and not ids and cluster:
            ids = guessed = cluster
        if candidate and not ids:
            raise self._no_id(candidate)
        if not candidate:
            self.only += self._take(
                [each for each in self._matching(options.only) if self._fits(each)]
            )
        # In a long table, or for files that are a candidate each, --only names no column.
        given = values or self.only
        values = given or self._results(long=bool(candidate))
        values = sorted({*values, *([] if candidate else self.kept)}, key=lambda each: each.at)
        self._check_names(self._one(values, "the results", "--value") if candidate else values)
        unused = {*self.columns} - {*values, *ids, *candidate, *label, *cluster, *self.blank}
        measures = tuple(self._measure(each.value, values) for each in options.measures)
        unused -= {
            *labels,
            *self.fields,
            *self.index,  # which is no column of its frame
            *(self.columns[at] for each in measures for at in each.values()),
        }
        sliced = [each for each in self._given("--by", options.by) if ids and each not in ids]

        first = self.columns[:1] if self.columns[0] not in values + candidate else []
        return Layout(
            header=self.header,
            values=_positions(values),
            names=() if candidate else tuple(column.name for column in values),
            id=_positions(ids + sliced),
            slice_in_id=bool(sliced),
            candidate=_positions(candidate),
            cluster=cluster[0].at if cluster else None,
            label=label[0].at if label else None,
            labels=_positions(labels),
            measures=measures,
            guessed_id=bool(guessed) and not (self._with_role(Role.RUN) or options.repeats),
            numbered=any(each.role is Role.INDEX and each.is_whole for each in guessed),
            watched=_positions(
                each for each in self.free if each.role not in _FREE_TO_VARY and not options.repeats
            ),
            totals_in=_positions(dict.fromkeys(ids[:1] + first + candidate[:1])),
            unused=tuple(sorted(_positions(unused))),
            chosen=bool(self.only),
            findings=self._findings(values, long=bool(candidate), given=bool(given)),
            note=self._note(ids, candidate, values),
        )

    def _is_measure(self, column: Column) -> bool:
        names = (each.value.replace(CANDIDATE, "*") for each in self.options.measures if each.value)
        return any(column.at in matching(self.header, name) for name in names)

    def _measure(self, name: str | None, values: list[Column]) -> dict[int, int]:
        if name is None:
            return {}
        if len(values) > 1 and CANDIDATE not in name:
            raise InputError(
                f"In {self.name}, each candidate has a column, so the one column {quoted(name)} "
                f"cannot measure them all. Name the columns by a pattern such as "
                f"'{CANDIDATE}_latency', or one candidate's results with --value."
            )
        return {
            each.at: self._given("a measure", name.replace(CANDIDATE, each.name))[0].at
            for each in values
        }

    def _fits(self, column: Column) -> bool:
        """For a wildcard, which names no id and no text."""
        is_free = column in self.free or column in self.fields
        return is_free and (self.test.predicts(column) or not column.is_text)

    def _findings(self, values: list[Column], *, long: bool, given: bool) -> ColumnFindings:
        options, label = self.options, self.test.label
        passed_over = tuple(f"{each.name}." for each in self.structs if each in self.ignored)
        fields = [each for each in self.fields if not each.name.startswith(passed_over)]
        unused = [each for each in self.free if each not in self.structs]
        clues = tuple(doubts.clues(unused + fields))

        def raised() -> Iterator[Doubt]:
            if self.shows_percentages and values[0].scale.high == 100:
                for column in (each for each in values if 0 < each.present.max(initial=0) <= 1):
                    text = (
                        f"The workbook shows percentages, and the column {quoted(column.name)} "
                        "holds fractions such as 0.4 for 40%. Leave out --range, or save it as CSV."
                    )
                    yield Doubt(text, grave=True)
            if not (long or options.cluster):
                yield from doubts.crossed(unused + fields, clues)
            if label and label not in self._matching(options.keep):
                yield from doubts.absent_labels(label)
            if not (label or given) and long:
                yield from doubts.second_value(values[0], self.free)
            elif not (label or given or self.kept):
                yield from doubts.measures(values, unused)
            if not (label or given or long or values[0].role is Role.VALUE):
                yield from doubts.dropped(values, unused)
            if not (label or given):
                yield from doubts.nested_results(values, fields)

        odd = () if given or label else doubts.oddities(values, self.kept)
        return ColumnFindings(tuple(raised()), clues, tuple(odd))

    def _candidate_column(self, ids: list[Column]) -> list[Column]:
        """The column that makes the table long, if there is one."""
        ids = ids or self._with_role(Role.EXAMPLE_ID) or self._with_role(Role.PLAIN_ID)
        named = [each for each in self._with_role(Role.CANDIDATE) if not self._is_result(each, ids)]
        if named:
            return self._one(named, "the candidate", "--candidate (repeat it to combine them)")
        ids = ids or self._with_role(Role.INDEX)
        if not ids or not (self.options.value or self.options.label or self._with_role(Role.VALUE)):
            return []
        settings = [each for each in self._with_role(Role.SETTING) if _differs_within(each, ids[0])]
        return self._one(settings, "the candidate", "--candidate (repeat it to combine them)")

    def _is_result(self, column: Column, ids: list[Column]) -> bool:
        """A wide table may call its one candidate "model"."""
        if self.options.value or self._with_role(Role.VALUE, Role.PREDICTION):
            return False
        if ids and ids[0].keys.n_unique() < column.pairs_with(ids[0]) == len(column.keys):
            return False  # it tells all the rows of an example apart, as numbered models do
        if self.options.label:
            return self.test.predicts(column)
        return not column.is_mostly_text and bool(column.in_range.any() or len(self.free) <= 2)

    def _named_id(self) -> list[Column]:
        named = self._with_role(Role.EXAMPLE_ID)
        # Beside question_id, a plain id may only number the rows; so may beside task_id.
        if not named and len(plain_ids := self._with_role(Role.PLAIN_ID)) > 1:
            named = [each for each in plain_ids if plain(each.name) == "id"] or plain_ids
        others = self._with_role(Role.OTHER_ID) + [
            each for each in self._with_role(Role.SETTING) if plain(each.name).endswith("_id")
        ]
        named = named or self._with_role(Role.PLAIN_ID) or others
        return self._one(
            [each for each in named if each.is_whole or not each.looks_like_results],
            "the example's id",
            "--id (repeat it for a compound id)",
        )

    def _guessed_id(self) -> list[Column]:
        """The most varied column of text or serial numbers that has no other role, or an index."""
        others = self._with_role(Role.UNKNOWN, Role.CONTENT, Role.SETTING)
        others = [each for each in others if not self.test.predicts(each)]
        fitting = [each for each in others if each.could_be_id(first=each is others[0])]
        fitting.sort(key=lambda each: -each.keys.n_unique())
        return self._take((fitting or self._with_role(Role.INDEX))[:1])

    def _results(self, *, long: bool) -> list[Column]:
        label = self.test.label
        role = Role.PREDICTION if label else Role.VALUE
        titled = [each for each in self._with_role(role) if label or not each.is_text]
        named = [each for each in titled if not each.is_empty]
        if long and titled:
            return self._one(named or titled, "the results", "--value")
        usable = [
            each for each in self.free if self.test.could_be_result(each, has_named=bool(named))
        ]
        # An empty column of errors says that nothing crashed.
        usable = [each for each in usable if plain(each.name) != "error" or not each.is_empty]
        if long:
            return self._one(usable + self.kept, "the results", "--value")
        if named and len(usable) > 1 and not label and not self.kept:
            raise InputError(
                f"In {self.name}, the columns {listed(each.name for each in usable)} could be "
                f"candidates, or different measures of one. Name the results with --value, or if "
                f"all are candidates, say --keep {quoted(named[0].name)} or list them with --only."
            )
        self._take(usable)
        if not named and (results := usable + self.kept):
            for column in self.free:
                self.test.check_left_out(column, results)
        return usable

    def _no_id(self, candidate: list[Column]) -> InputError:
        return InputError(
            f"In {self.name}, the column {quoted(candidate[0].name)} names candidates, but none "
            "identifies the example. Name it with --id. If each row is a candidate, transpose the "
            "table; if that column names no candidates, leave it out with --ignore."
        )

    def _check_names(self, values: list[Column]) -> None:
        if not values:
            raise InputError(
                f"{self.name} has no column of results among {listed(self.header, 20)}. Name one "
                "with --value or --keep, or for predictions, name the right answers with --label."
            )
        self._check_distinct(values)

    def _check_distinct(self, columns: list[Column]) -> None:
        name, times = Counter(column.name for column in columns).most_common(1)[0]
        if times > 1:
            raise InputError(
                f"{self.name} has {times} columns named {quoted(name)}. Give each its own name, "
                "or if the first row holds results, say --no-header."
            )

    def _note(self, ids: list[Column], candidate: list[Column], values: list[Column]) -> str:
        groups = {
            "Id": ids,
            "candidate": candidate,
            "results": values,
            "not used": self.free + self.ignored,
        }
        roles = [
            f"{role}: {listed((each.name for each in columns), 30) or 'none'}"
            for role, columns in groups.items()
            if columns or role == "Id"
        ]
        return f"Columns of {self.name}. {'; '.join(roles)}."


def _positions(columns: Iterable[Column]) -> tuple[int, ...]:
    return tuple(column.at for column in columns)


def _differs_within(column: Column, example: Column) -> bool:
    """Whether the column is no property of the example: it varies for one, or for none at all."""
    return column.keys.n_unique() == 1 or column.pairs_with(example) > example.keys.n_unique()
