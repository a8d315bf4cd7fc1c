"""What the first lines of a stream say about all the others. It is never revised."""

import codecs
import contextlib
import csv
import json
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import Count, Record
from riskcert.errors import InputError
from riskcert.monitoring.columns import SEQUENCE_NAMES, find_roles
from riskcert.readers.cells import ANY_RESULT, are_values
from riskcert.readers.columns.names import Role, plain, role_of
from riskcert.readers.formats.headers import find_header
from riskcert.readers.wording import counted, listed

_SEPARATORS = "\t;|,"


class Layout(Record, frozen=True, kw_only=True):
    """`separator` is null for JSON Lines. `candidates`, `id` and `sequence` index `columns`."""

    separator: str | None
    header: bool
    columns: tuple[str, ...]
    candidates: tuple[Count, ...]
    id: tuple[Count, ...]
    sequence: Count | None

    def __post_init__(self) -> None:
        if max(*self.candidates, *self.id, self.sequence or 0, 0) >= len(self.columns):
            raise ValueError("its layout names a column that it does not have")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns[column] for column in self.candidates)

    def describe(self, source: str) -> str:
        text = f"Monitoring {counted(len(self.names), 'column')} of {source}: {listed(self.names)}."
        if self.separator and not self.header:
            text += " The first line is taken as results, not names."
        if self.sequence is not None:
            text += f" Rows are numbered by {self.columns[self.sequence]!r}."
        if self.id:
            text += f" Examples are told apart by {listed(self.columns[at] for at in self.id)}."
        used = {*self.candidates, *self.id, self.sequence}
        others = [name for at, name in enumerate(self.columns) if at not in used]
        return f"{text} Not used: {listed(others)}." if others else text


def split_cells(line: bytes, separator: str) -> list[str]:
    """Raises csv.Error for a quote that is not closed: a row never spans lines."""
    text = line.decode(errors="replace").removesuffix("\r")
    return next(csv.reader([text], delimiter=separator, strict=True, skipinitialspace=True)) or [""]


def json_object(line: bytes) -> dict[str, Any] | None:
    # Python writes a bare NaN, which only its own, slower, decoder accepts.
    for decode in (msgspec.json.decode, json.loads):
        try:
            record = decode(line)
        except (ValueError, RecursionError, msgspec.DecodeError):
            continue
        return record if isinstance(record, dict) else None
    return None


def opening_size(data: bytes, layout: Layout) -> int:
    """How many bytes come before the first row: a byte-order mark and a header."""
    if layout.header:
        return data.index(b"\n", len(data) - len(_from_first_line(data))) + 1
    return len(data) - len(data.removeprefix(codecs.BOM_UTF8))


def find_layout(
    data: bytes,
    source: str,
    options: ReadOptions,
    sequence: str | None,
    saved: Layout | None,
    *,
    piped: bool,
) -> Layout | None:
    """None if it takes another line to tell. A pipe that resumes has a `saved` layout."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:200]:
        raise InputError(f"{source} is not UTF-8 text. Write it as CSV or JSON Lines in UTF-8.")
    line, _, rest = _from_first_line(data).partition(b"\n")
    try:
        if not line:
            return None
        if saved is not None:
            return _resumed(line, saved)
        separator, header = None, False
        if line.startswith((b"{", b"[")):
            columns, row = _keys_and_values(line)
        else:
            separator = _separator(line, options)
            row = [cell.strip() for cell in split_cells(line, separator)]
            found = options.header
            if found is None:
                found = _is_header(source, row, rest, sequence, piped=piped)
            if found is None or (found and not rest):
                return None
            columns, header = list(map(str, range(len(row)))), found
            if header:
                columns, row = row, []
                with contextlib.suppress(csv.Error):  # it is named when it is counted
                    row = split_cells(rest.partition(b"\n")[0], separator)
    except InputError:
        raise
    except (ValueError, csv.Error) as error:
        raise InputError(f"The first line of {source} cannot be used: {error}.") from error
    roles = find_roles(source, columns, row, options, sequence)
    return Layout(separator=separator, header=header, columns=tuple(columns), **roles._asdict())


def _from_first_line(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n ")


def _keys_and_values(line: bytes) -> tuple[list[str], list[str]]:
    record = json_object(line)
    if record is None:
        raise ValueError('each line of JSON must be an object, such as {"model": 0.25}')
    "".join(record).encode()  # JSON can hold half a character, which no state file could
    return list(record), list(map(str, record.values()))


def _separator(line: bytes, options: ReadOptions) -> str:
    """A tab or semicolon outside quotes outranks commas, which may be decimal marks."""
    unquoted = b"".join(line.split(b'"')[::2])
    marks = _SEPARATORS[:-1] if options.decimal == "comma" else _SEPARATORS
    return next((mark for mark in marks if ord(mark) in unquoted), marks[-1])


def _are_words(cells: list[str]) -> list[bool]:
    _, unreadable = ANY_RESULT.parse(pl.Series(cells, dtype=pl.String))
    return [bool(flag) for flag in unreadable]


def _is_header(
    source: str, cells: list[str], rest: bytes, sequence: str | None, *, piped: bool
) -> bool | None:
    """A bad first row must not pass for a header, nor a header for a row.

    So this refuses more than `certify`. But one number to a line is the plainest use of a pipe.
    """
    words = [cell for cell, is_word in zip(cells, _are_words(cells), strict=True) if is_word]
    has_role = [role_of(cell) is not Role.UNKNOWN for cell in cells]
    if words:
        if len(words) == sum(map(bool, cells)) or any(
            role_of(word) is not Role.UNKNOWN or word == sequence or plain(word) in SEQUENCE_NAMES
            for word in words
        ):
            return True
    elif not all(has_role):
        filled = are_values([cell for cell in cells if cell])
        if filled and all(filled) and not (piped and len(cells) == 1):
            return find_header(source, [cells], None).rows_before_data > 0
        if len(cells) == 1:
            return False
    # "correct" and "error" are both names and results. Above a number they are names.
    elif not rest:
        return None
    elif rest.lstrip()[:1].isdigit():
        return True
    raise ValueError(f"{listed(cells, 4)} could be names or results. Give --header or --no-header")


def _resumed(line: bytes, saved: Layout) -> Layout:
    """The header may be sent again or not."""
    header, fits = False, line.startswith(b"{")
    if saved.separator is not None:
        cells = [cell.strip() for cell in split_cells(line, saved.separator)]
        header = saved.header and tuple(cells) == saved.columns
        fits = len(cells) == len(saved.columns) and not _are_words(cells)[saved.sequence or 0]
    if not (header or fits):
        raise ValueError(
            "it is neither the header nor a numbered row of the stream that the state was started "
            f"with. Send the same columns in the same order: {listed(saved.columns)}"
        )
    return replace(saved, header=header)
