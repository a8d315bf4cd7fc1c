"""A table that is still being written, read by the same code as a whole file.

One line is always one row, and a bad line is named rather than raised. The roles come from as many
of the first rows as have arrived, so a caller asks again until it has `OPENING_LINES`.
"""

import codecs
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import Count, Record
from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt
from riskcert.messages import counted, listed, quoted
from riskcert.readers.arrays import table_scale
from riskcert.readers.cells import ANY_RESULT, are_values, as_identity, is_missing
from riskcert.readers.columns.contents import SAMPLE_ROWS
from riskcert.readers.columns.doubts import ColumnFindings
from riskcert.readers.columns.names import Role, matching, no_such_column, plain, role_of
from riskcert.readers.columns.roles import Layout, find_layout
from riskcert.readers.formats.delimited import Dialect, find_separator
from riskcert.readers.formats.documents import JSON_START
from riskcert.readers.formats.frames import cells_series
from riskcert.readers.formats.headers import LOOKAHEAD, find_header
from riskcert.readers.formats.records import Keys, line_records
from riskcert.readers.formats.streams import encoding_of
from riskcert.readers.rows.arrangement import check_options
from riskcert.readers.rows.batches import Reading, RowBatch
from riskcert.readers.sheets import Faults, Request, Sheet, series_reader, tidy_header

OPENING_LINES = SAMPLE_ROWS + LOOKAHEAD + 1
_SEQUENCE_NAMES = ("seq", "sequence", "seq_no", "sequence_number")
_LARGEST_NUMBER = 2**53 - 2


class StreamLayout(Record, frozen=True, kw_only=True):
    """`separator` is null for JSON Lines. `candidates`, `id` and `sequence` index `columns`.

    A state saved by version 0.1.0 has no `findings`, and its ids were hashed in their own case.
    """

    separator: str | None
    header: bool
    columns: tuple[str, ...]
    candidates: tuple[Count, ...]
    id: tuple[Count, ...]
    sequence: Count | None
    findings: ColumnFindings | None = None

    def __post_init__(self) -> None:
        found = self.findings or ColumnFindings()
        marked = [each.at for each in found.clues] + [each.at for each in found.oddities]
        if max(*self.candidates, *self.id, *marked, self.sequence or 0, 0) >= len(self.columns):
            raise ValueError("its layout names a column that it does not have")

    @property
    def used(self) -> Columns:
        names, roles = tidy_header(self.columns), {*self.candidates, *self.id, self.sequence}
        unused = (name for at, name in enumerate(names) if at not in roles and self.columns[at])
        return Columns(tuple(names[at] for at in self.candidates), tuple(unused))

    def describe(self, source: str) -> str:
        names, others = self.used.used, self.used.left_out
        text = f"Monitoring {counted(len(names), 'column')} of {source}: {listed(names)}."
        if self.separator and not self.header:
            text += " The first line is taken as results, not names."
        if self.sequence is not None:
            text += f" Rows are numbered by {self.columns[self.sequence]!r}."
        if self.id:
            text += f" Examples are told apart by {listed(self.columns[at] for at in self.id)}."
        return f"{text} Not used: {listed(others)}." if others else text


@dataclass(frozen=True)
class Lines:
    """`values` is lines × candidates, with NaN for a missing result and all along a bad line.

    `numbers` are the sequence numbers, NaN where unreadable. A line is `flawed` unless all its
    values are usable, and `impossible` if one is outside the range. `ids` has a series for each
    id column, and `anonymous` marks the lines that lack one.
    """

    batch: RowBatch
    values: NDArray[np.float64]
    numbers: NDArray[np.float64] | None
    ids: list[pl.Series]
    anonymous: NDArray[np.bool_]
    flawed: NDArray[np.bool_]
    impossible: NDArray[np.bool_]
    faults: Faults
    excused: NDArray[np.bool_] | np.bool_ = np.False_

    def excusing(self, candidates: NDArray[np.bool_]) -> "Lines":
        """The same lines, where a gap under one of these candidates is no flaw."""
        if not (candidates.any() and self.flawed.any()):
            return self
        flawed = self.impossible | np.isnan(self.values[:, ~candidates]).any(axis=1)
        flawed[list(self.faults)] = True
        return dataclasses.replace(self, flawed=flawed, excused=candidates)

    def fault(self, row: int) -> str:
        if row in self.faults:
            return self.faults[row]
        values, scale, names = self.values[row], self.batch.reading.scale, self.batch.layout.names
        if not self.impossible[row]:
            return f"it has no value for {names[(np.isnan(values) & ~self.excused).argmax()]!r}"
        column = ((values < scale.low) | (values > scale.high)).argmax()
        value = repr(float(values[column])).removesuffix(".0")
        return f"{value} for {names[column]!r} is outside the range [{scale.low:g}, {scale.high:g}]"

    def complaint(self, row: int) -> str:
        remedy = "count such lines as the worst result with --missing worst"
        remedy = "declare the true range with --range LO HI" if self.impossible[row] else remedy
        return (
            f"{self.fault(row)}. Correct the line, {remedy}, or leave out a column that is no "
            "candidate with --ignore."
        )

    def repetition(self, row: int) -> str:
        batch, ids = self.batch, self.batch.layout.id
        return (
            f"its id {listed(batch.key(at)[row] for at in ids)} in "
            f"{listed(batch.layout.header[at] for at in ids)} was counted before, and a repeat is "
            "no new example. Send one row for each example, or use riskcert certify, which "
            "combines repeats. If these are different examples, name the columns that tell them "
            "apart with --id, or leave this one out with --ignore."
        )


class LineReader:
    """Turns the lines after the header into rows."""

    def __init__(self, name: str, stream: StreamLayout, options: ReadOptions) -> None:
        self.name, self.stream = name, stream
        self._format = _format(name, stream.separator, stream.columns)
        first = () if 0 in (*stream.candidates, stream.sequence) else (0,)
        self.layout = layout = Layout(
            header=tidy_header(stream.columns),
            values=stream.candidates,
            names=stream.used.used,
            id=stream.id,
            totals_in=tuple(dict.fromkeys(stream.id[:1] + first)),
            findings=stream.findings or ColumnFindings(),
        )
        self._reading = Reading(layout, table_scale(options), options)
        also = (*(clue.at for clue in layout.findings.clues), stream.sequence)
        self._request = self._reading.request(
            values=True, also=tuple(at for at in also if at is not None)
        )

    def __call__(self, data: bytes) -> Lines:
        chunk, faults = self._format.lines(_tidy(data), self._request)
        batch, scale = RowBatch(self.name, chunk, self._reading), self._reading.scale
        header, numbers = batch.layout.header, None
        values, unreadable = batch.numbers()
        for row, column in np.argwhere(unreadable).tolist():
            faults.setdefault(row, _not_a_number(batch, row, batch.layout.values[column]))
        if (at := self.stream.sequence) is not None:
            numbers, _ = ANY_RESULT.parse(chunk.column(at))
            numbers[~((np.abs(numbers) <= _LARGEST_NUMBER) & (numbers == np.floor(numbers)))] = (
                np.nan
            )
            for row in np.flatnonzero(np.isnan(numbers)).tolist():
                faults.setdefault(row, f"it has no whole number for {header[at]!r}")
        anonymous = np.zeros(len(batch), dtype=np.bool_)
        for at in self.stream.id:
            for row in (batch.key(at) == "").arg_true():
                anonymous[row] = True
                faults.setdefault(row, f"it has no id in {header[at]!r}")
        if faults:
            values = values.astype(np.float64)
            values[list(faults)] = np.nan
        flawed = impossible = np.zeros(len(values), dtype=np.bool_)
        if not scale.low <= values.min() <= values.max() <= scale.high:
            impossible = np.asarray(((values < scale.low) | (values > scale.high)).any(axis=1))
            flawed = impossible | np.isnan(values).any(axis=1)
        ids = [batch.key(at) for at in self.stream.id]
        ids = list(map(as_identity, ids)) if self.stream.findings else ids
        return Lines(batch, values, numbers, ids, anonymous, flawed, impossible, faults)


def _not_a_number(batch: RowBatch, row: int, at: int) -> str:
    return f"{quoted(batch.key(at)[row])} for {batch.layout.header[at]!r} is not a number"


def _format(name: str, separator: str | None, columns: tuple[str, ...]) -> Dialect | Keys:
    return Keys(columns) if separator is None else Dialect(name, separator, len(columns))


def _tidy(data: bytes) -> bytes:
    data = data if data.isascii() else data.decode(errors="backslashreplace").encode()
    return re.sub(rb"\r+\n", b"\n", data) if b"\r" in data else data


def bytes_in(data: bytes, lines: int) -> int:
    """The size of the first lines, or of all if there are no more."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))[:lines]
    return int(ends[-1]) + 1 if len(ends) else 0


def open_stream(
    data: bytes, name: str, options: ReadOptions, sequence: str | None, *, piped: bool
) -> tuple[StreamLayout, int] | None:
    """The layout, and how many bytes come before the first row. None until there is a row."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:200]:
        raise InputError(f"{name} is not UTF-8 text. Write it as CSV or JSON Lines in UTF-8.")
    data = data[: bytes_in(data, OPENING_LINES)]
    size, separator, header = _before_text(data), None, False
    if size == len(data):
        return None
    if JSON_START.match(data, size):
        columns = _keys(name, data[size:], options)
    else:
        text = data[size:].decode("ascii" if data.isascii() else encoding_of(data[size:]))
        lines = [line.rstrip("\r") + "\n" for line in text.split("\n")[:-1]]
        if len(lines) == 1 and not re.search(r"\d", text):
            return None  # "correct" is a name or a result, and the next line tells
        separator = find_separator(lines)
        records = [Dialect(name, separator, 0).split(line) or [] for line in lines[:LOOKAHEAD]]
        found = find_header(
            name, records, _declared_header(name, records, options, sequence, piped)
        )
        columns, header = tuple(found.names), found.is_written
        size += bytes_in(data[size:], found.rows_before_data)
    if size == len(data):
        return None
    request = Request(tuple(range(len(columns))), limit=OPENING_LINES)
    chunk, faults = _format(name, separator, columns).lines(_tidy(data[size:]), request)
    sound = ~np.isin(np.arange(len(chunk.rows)), list(faults))
    cells = chunk.where(sound).cells if sound.any() else chunk.cells
    sheet = Sheet.of(name, columns, series_reader(cells.get_columns(), 1))
    layout, numbered = _roles(sheet, options, sequence)
    batch = RowBatch(
        name, next(sheet.first_rows(request)), Reading(layout, table_scale(options), options)
    )
    early = (Doubt(text, True) for text in _too_soon(batch, data.count(b"\n", 0, size) + 1))
    stream = StreamLayout(
        separator=separator,
        header=header,
        columns=columns,
        candidates=layout.values,
        id=() if numbered in layout.id else layout.id,  # numbers never repeat
        sequence=numbered,
        findings=replace(layout.findings, doubts=(*layout.findings.doubts, *early)),
    )
    return stream, size


def _before_text(data: bytes) -> int:
    return len(data) - len(data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n "))


def _keys(name: str, data: bytes, options: ReadOptions) -> tuple[str, ...]:
    """Those of the first record, and any later one that holds text or could hold results."""
    (first, *rest), faults = line_records(_tidy(data))
    if (
        0 in faults
        or not first
        or not all(key.encode(errors="replace").decode() == key for key in first)
    ):
        raise InputError(f'Each line of {name} must be an object, such as {{"model": 0.25}}.')
    scale = table_scale(options)

    def matters(key: str) -> bool:
        numbers, _ = ANY_RESULT.parse(cells_series(each[key] for each in rest if key in each))
        return key.isprintable() and not ((numbers < scale.low) | (numbers > scale.high)).all()

    later = (key for key in dict.fromkeys(chain.from_iterable(rest)) if key not in first)
    return (*first, *filter(matters, later))


def _declared_header(
    name: str, records: list[list[str]], options: ReadOptions, sequence: str | None, piped: bool
) -> bool | None:
    """One number to a line is the plainest use of a pipe, and a bad first row is no header."""
    cells = [cell.strip() for cell in records[0]]
    if options.header is not None or not any(is_value := are_values(cells)):
        return options.header
    if piped and len(cells) == 1 and not cells[0].isalpha():
        return False
    words = [
        cell for cell, value in zip(cells, is_value, strict=True) if not (value or is_missing(cell))
    ]
    known = (role_of(cell) is not Role.UNKNOWN or cell in (sequence, "seq") for cell in cells)
    if words and words != cells[:1] and not any(known):
        raise InputError(
            f"The first line of {name} ({listed(cells, 4)}) could be names or results. Give "
            "--header or --no-header."
        )
    return None


def _roles(sheet: Sheet, options: ReadOptions, sequence: str | None) -> tuple[Layout, int | None]:
    header = sheet.header
    check_options([sheet], options, wide=True)
    if sequence is not None and not matching(header, sequence):
        raise no_such_column(sheet.name, header, sequence, "--sequence")
    flagged = (*options.id, *options.ignore, *options.keep, *options.only, options.value)
    taken = {at for each in flagged if each for at in matching(header, each)}
    numbered = matching(header, sequence) if sequence else []
    numbered = numbered or [
        at for at, name in enumerate(header) if plain(name) in _SEQUENCE_NAMES and at not in taken
    ]
    ignore = (*options.ignore, *(header[at] for at in numbered))
    layout = find_layout([sheet], replace(options, ignore=ignore), table_scale(options))
    if len(numbered) > 1 or {*numbered} & {*layout.values}:
        raise InputError(
            f"In {sheet.name}, {listed(header[at] for at in numbered)} cannot number the rows. "
            "Name one column that holds no results with --sequence."
        )
    roles = {at: role_of(header[at]) for at in layout.values}
    tellers = [at for at in roles if roles[at] is Role.CANDIDATE and Role.VALUE in roles.values()]
    for name in (quoted(header[at]) for at in (*layout.candidate, *tellers)):
        raise InputError(
            f"In {sheet.name}, the column {name} suggests several rows for one example, but a "
            "monitor needs one row for each example and a column for each candidate. If every row "
            f"is a new example, say --ignore {name}."
        )
    return layout, numbered[0] if numbered else None


def _too_soon(batch: RowBatch, first_line: int) -> Iterator[str]:
    """What only a whole file could settle. Another row may."""
    layout, options = batch.layout, batch.reading.options
    if layout.totals_row and not batch.labelled_totals().any():
        yield (
            "The last row holds the sums or means of the rows above it. Delete it, or if it is an "
            "example, say --totals keep."
        )
    if len(batch) == 1 and not (options.value or options.only):
        for at in (each.at for each in layout.findings.clues if each.kind == "code"):
            yield (
                f"Line {first_line} of {batch.part}: {_not_a_number(batch, 0, at)}. Correct it, or "
                "if the column holds no results, leave it out with --ignore."
            )


def resumed_size(data: bytes, read: LineReader) -> int | None:
    """How many bytes of a new pipe come before its first row. The header may be sent again."""
    if (size := _before_text(data)) == len(data):
        return None
    line, saved = data[size : data.index(b"\n", size) + 1], read.stream
    if saved.separator is None:
        fits = line.startswith(b"{")
    else:
        cells = Dialect("", saved.separator, 0).split(_tidy(line).decode()) or []
        if saved.header and tidy_header(cells) == read.layout.header:
            return size + len(line)
        fits = (numbers := read(line).numbers) is None or not np.isnan(numbers[0])
    if not fits:
        raise InputError(
            f"The first line of {read.name} is neither the header nor a numbered row of the stream "
            "that the state was started with. Send the same columns in the same order: "
            f"{listed(saved.columns)}."
        )
    return size
