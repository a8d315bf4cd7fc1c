"""CSV and its relatives, a block of rows at a time.

Polars turns rows into cells. It takes standard quoting only, so the standard library first respells
rows that have a quote inside a bare cell, padding around a quoted one, or spaces for separators.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.messages import quoted
from riskcert.readers import limits
from riskcert.readers.cells import are_values
from riskcert.readers.formats.headers import LOOKAHEAD, commonest, find_header
from riskcert.readers.formats.sources import Source
from riskcert.readers.formats.streams import Block, text_blocks
from riskcert.readers.sheets import CHUNK_CELLS, Chunk, Faults, Request, Sheet

_GLANCE_BYTES = 1 << 18
_GLANCE_CELLS = 20_000
_NO_SEPARATOR = "\x1f"
# As numpy.savetxt and R's write.table make it.
_SPACED_ROW = re.compile(r'\s*("[^"]*"|\S+)( +([-+.\de]+|"[^"]*"|TRUE|FALSE|NA|nan))+\s*')

_NEWLINE, _QUOTE = b'\n"'
_WIDE = 16
_LONG_ROW = 500

Ends = NDArray[np.intp]
_Item = TypeVar("_Item", bound=Sized)


def first_records(
    source: Source, encoding: str | None, *, every: bool = False
) -> tuple[str, list[list[str]]]:
    """The separator, and the first rows (or all of them) split at it."""

    def lines() -> Iterator[str]:
        blocks = text_blocks(source, encoding, longest=limits.ROW_BYTES, size=_GLANCE_BYTES)
        return text_lines(block for block, _ in blocks)

    separator = find_separator(lines())
    records = split_records(source.name, lines(), separator, first_row=1)
    return separator, list(records) if every else _enough(records, LOOKAHEAD, _GLANCE_CELLS)


def _enough(items: Iterable[_Item], most: int, total_length: int) -> list[_Item]:
    """The first items, and fewer of them if they are long."""
    taken = []
    for item in islice(items, most):
        taken.append(item)
        total_length -= len(item)
        if total_length < 0 and len(taken) > 8:
            break
    return taken


def find_separator(lines: Iterable[str]) -> str:
    """The one that splits the largest share of rows into the same number of cells."""
    filled = [line for line in _enough(lines, 10 * LOOKAHEAD, _GLANCE_BYTES) if line.strip()]
    only_numbers = all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in filled[1:])
    if not filled or (only_numbers and not re.search("[,;\t|]", filled[0])):
        return _NO_SEPARATOR

    def sound_rows(separator: str) -> Iterator[list[str]]:
        with suppress(InputError):
            yield from split_records("", filled, separator, first_row=1)

    def agreement(separator: str) -> float:
        rows = _enough(sound_rows(separator), LOOKAHEAD, _GLANCE_CELLS)
        _, count = commonest(len(row) for row in rows if len(row) > 1)
        return count / len(rows) if 3 * count >= len(rows) > 0 else 0

    scores = {separator: agreement(separator) for separator in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return best
    spaced = all(map(_SPACED_ROW.fullmatch, filled[1:LOOKAHEAD]))
    return " " if spaced and agreement(" ") else _NO_SEPARATOR


def text_lines(blocks: Iterable[bytes]) -> Iterator[str]:
    return chain.from_iterable(io.StringIO(block.decode(), newline="\n") for block in blocks)


def split_records(
    name: str, lines: Iterable[str], separator: str, *, first_row: int
) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    padded_quote = re.compile(f'" +(?=[{re.escape(separator)}\n])' if separator != " " else "$^")
    tidy = (padded_quote.sub('"', line) if '" ' in line else line for line in lines)
    row = first_row
    try:
        for record in csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True):
            yield record
            row += 1
    except csv.Error as error:
        if "limit" in str(error):
            remedy = "Check its quotes, or leave out the long text."
            raise limits.too_large(name, f"row {row}", limits.ROW_BYTES, remedy) from error
        raise InputError(
            f"Row {row} of {name} has a quote that is not closed where its cell ends ({error}). "
            'Close it, and write "" for a quote inside a quoted cell.'
        ) from error


def delimited_sheet(source: Source, options: ReadOptions) -> Sheet:
    separator, records = first_records(source, options.encoding)
    header = find_header(source.name, records, options.header)
    dialect = Dialect(source.name, separator, len(header.names))

    def read(request: Request) -> Iterator[Chunk]:
        size = _GLANCE_BYTES if request.limit else None
        blocks = text_blocks(source, options.encoding, longest=limits.ROW_BYTES, size=size)
        return dialect.chunks(blocks, header.rows_before_data, request)

    return Sheet.of(source.name, header.names, read, header.notes)


@dataclass(frozen=True)
class Dialect:
    """How the rows of one file or stream are split."""

    name: str
    separator: str
    width: int

    def chunks(self, blocks: Iterator[Block], above: int, request: Request) -> Iterator[Chunk]:
        """The rows of a file, after the first `above`."""
        done = 0
        for block, ends, share in self._whole_rows(blocks):
            if passed := min(len(ends), max(0, above - done)):
                start = int(ends[passed - 1]) + 1
                block, ends, done = block[start:], ends[passed:] - start, done + passed
            if len(ends):
                self._check_spans(block, ends, done)
                chunk = self._parse(block, ends, request) or self._trimmed(block, done, request)
                yield replace(chunk, rows=chunk.rows + done, share=share)
                done += len(ends)

    def lines(self, block: bytes, request: Request) -> tuple[Chunk, Faults]:
        """The rows of a stream. Each line is one, so a bad line never takes others with it."""
        ends = None if b"\r" in block else self._row_ends(block)
        count = np.count_nonzero(np.frombuffer(block, np.uint8) == _NEWLINE)
        chunk = self._parse(block, ends, request) if ends is not None and len(ends) else None
        # Polars fills a short line with nulls.
        if chunk and len(chunk.rows) == count and not chunk.cells[:, -1].has_nulls():
            return chunk, {}
        records, faults = [], {}
        for at, line in enumerate(text_lines([block])):
            if (record := self.split(line)) is None:
                faults[at] = "a quote is not closed where its cell ends, or a line break is in it"
            elif len(record) != self.width or record == ["```"]:
                found = f"has {len(record)} cells, not {self.width}"
                faults[at] = f"it {found}" if line.strip() else "it is blank"
            records.append([""] * self.width if record is None or at in faults else record)
        return self._of_records(records, request), faults

    def split(self, line: str) -> list[str] | None:
        with suppress(InputError):
            return next(split_records(self.name, [line], self.separator, first_row=1)) or [""]
        return None

    def _whole_rows(self, blocks: Iterator[Block]) -> Iterator[tuple[bytes, Ends, float]]:
        pending, done = b"", 0
        for block, share in blocks:
            block = pending + block
            # A quoted cell that spans blocks would be scanned again with each of them.
            if (ends := self._row_ends(block)) is None or len(pending) > limits.MIB:
                pending = block
                break
            cut = int(ends[-1]) + 1 if len(ends) else 0
            yield block[:cut], ends, share
            pending, done = block[cut:], done + len(ends)
        shares: list[float] = []

        def rest() -> Iterator[bytes]:
            for block, share in chain([(pending, 0.0)], blocks):
                shares.append(share)
                yield block

        records = split_records(self.name, text_lines(rest()), self.separator, first_row=done + 1)
        while some := _enough(records, CHUNK_CELLS, CHUNK_CELLS // 64):
            yield *self._respelled(some), sum(shares)
            shares.clear()

    def _row_ends(self, block: bytes) -> Ends | None:
        """The line feeds outside quotes, or None if the quoting is not standard."""
        if self.separator == " ":
            return None
        codes = np.frombuffer(block, dtype=np.uint8)
        ends = np.flatnonzero(codes == _NEWLINE)
        if _QUOTE not in block:
            return ends
        quotes = np.flatnonzero(codes == _QUOTE)
        # A block ends in a line feed, which also stands before its first byte as index -1.
        outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        if not np.isin(outside, [ord(self.separator), _NEWLINE, _QUOTE]).all():
            return None
        return np.compress(np.searchsorted(quotes, ends) % 2 == 0, ends)

    def _respelled(self, records: list[list[str]]) -> tuple[bytes, Ends]:
        rows: list[str] = []
        sink = SimpleNamespace(write=rows.append)
        csv.writer(sink, delimiter=self.separator, lineterminator="\n").writerows(
            [] if record == [""] else record for record in records
        )
        encoded = list(map(str.encode, rows))
        return b"".join(encoded), np.cumsum(list(map(len, encoded))) - 1

    def _check_spans(self, block: bytes, ends: Ends, done: int) -> None:
        """Two stray quotes make one cell of all the rows between them."""
        if _QUOTE not in block or block.count(b"\n") == len(ends):
            return
        for at, (start, end) in enumerate(pairwise([-1, *ends.tolist()])):
            lines = block[start + 1 : end].decode().split("\n")
            if len(lines) > 1 and {line.count(self.separator) for line in lines} == {
                self.width - 1
            }:
                kinds = {tuple(are_values(line.split(self.separator))) for line in lines}
                if len(kinds) == 1 and any(kinds.pop()):
                    raise InputError(
                        f"Row {done + at + 1} of {self.name} has a quote that is closed only "
                        f"{len(lines) - 1} lines on, but each line looks like a row. Remove the "
                        'stray quotes, or put their cells in quotes and write "" for each.'
                    )

    def _trimmed(self, block: bytes, done: int, request: Request) -> Chunk:
        """Rows with more cells than the header has, which must be empty."""
        records = list(split_records(self.name, text_lines([block]), self.separator, first_row=1))
        for row, record in enumerate(records, done + 1):
            if extra := [cell for cell in record[self.width :] if cell.strip()]:
                raise InputError(
                    f"Row {row} of {self.name} has {len(record)} cells, but the header has "
                    f"{self.width}: {quoted(extra[0])} is under no column. Put quotes around cells "
                    f"that hold the separator {self.separator!r}, or name the column."
                )
        return self._of_records([record[: self.width] for record in records], request)

    def _of_records(self, records: list[list[str]], request: Request) -> Chunk:
        if (chunk := self._parse(*self._respelled(records), request)) is None:
            raise InputError(f"{self.name} cannot be split into cells. Save it again as CSV.")
        return chunk

    def _parse(self, block: bytes, ends: Ends, request: Request) -> Chunk | None:
        """Rows are numbered from 1. None if one has too many cells."""
        rows, starts = np.arange(len(ends)) + 1, np.concatenate([[0], ends[:-1] + 1])
        values = set(request.values) - set(request.text)
        kinds: list[Any] = [pl.Float64] if b"." in block else [pl.UInt8, pl.Float64]
        is_wide = len(values) == len(request.values) >= _WIDE > max(request.text, default=0)
        numbers = self._numbers(block, starts, ends, request.values) if is_wide else None
        # Leaving columns out is faster, but hides rows with too many cells.
        text, width = block, self.width
        if numbers is not None or not (request.values or request.limit):
            values, width = set(), max(request.text, default=0) + 1
            if len(block) > _LONG_ROW * len(ends) and _QUOTE not in block:
                cell = f"[^{self.separator}\n]*[{self.separator}]?"
                head = re.compile(f"(?:{cell}){{{width}}}".encode())
                text = b"".join(head.match(block, at)[0] + b"\n" for at in starts.tolist())  # type: ignore[index]
        for kind in [*kinds, pl.String] if values else [pl.String]:
            schema = [kind if at in values else pl.String for at in range(width)]
            cells = _read(
                text, schema, separator=self.separator, truncate_ragged_lines=width < self.width
            )
            if cells is not None and cells.height == len(rows):
                # In a table of one column, an empty line is how a missing result is written.
                gaps = (b"```", b"") if self.width > 1 else (b"```",)
                kept = np.ones(len(rows), dtype=bool)
                initials = np.frombuffer(block, np.uint8)[starts]
                for at in np.flatnonzero(np.isin(initials, list(b"\n `"))):
                    kept[at] = block[starts[at] : ends[at]].strip(b" ") not in gaps
                return Chunk(cells, rows, numbers=numbers).where(kept)
        return None

    def _numbers(
        self, block: bytes, starts: Ends, ends: Ends, values: tuple[int, ...]
    ) -> NDArray[Any] | None:
        """Polars reads one long column in half the time of many, so each cell is given as a line.

        None unless every row is complete and every value a plain number.
        """
        gap = self.separator.encode()
        is_gap = np.frombuffer(block, np.uint8) == gap[0]
        is_long = len(block) > _LONG_ROW * len(ends)
        if is_long:
            rows = map(slice, starts.tolist(), ends.tolist())
            gaps = np.array([np.count_nonzero(is_gap[row]) for row in rows])
        else:
            gaps = np.add.reduceat(is_gap.view(np.uint8), starts, dtype=np.uint32)
        if (gaps != self.width - 1).any():
            return None
        adjacent = values[-1] - values[0] == len(values) - 1 and values == tuple(sorted(values))
        wanted = slice(values[0], values[-1] + 1) if adjacent else list(values)
        at_end = adjacent and values[-1] == self.width - 1 and _QUOTE not in block
        if at_end and (even := _even_cells(block, starts, ends, gap, len(values))) is not None:
            return even
        if not is_long:
            return None
        lines, is_whole = block.replace(b"\n", gap), b"." not in block[ends[0] // 2 : ends[0]]
        for kind, absent in [(pl.UInt8, 255)] * is_whole + [(pl.Float64, np.inf)]:
            cells = _read(
                lines, [kind], eol_char=self.separator, separator="\n", ignore_errors=True
            )
            if cells is not None and cells.height == len(ends) * self.width:
                column = cells.to_series()
                column = column.fill_null(absent) if kind is pl.UInt8 else column  # else NaN
                numbers = column.to_numpy().reshape(len(ends), -1)[:, wanted]
                if numbers.max() < absent:
                    return numbers
        return None


def _even_cells(
    block: bytes, starts: Ends, ends: Ends, gap: bytes, count: int
) -> NDArray[Any] | None:
    """The last cells of each row, if all have one form, as 1 and 0 or 0.25 and 1.00 have."""
    last = block[block.rfind(gap, 0, ends[0]) + 1 : ends[0]]
    form = gap + re.sub(rb"\d", b"0", last)
    if not re.fullmatch(rb"0{1,3}(\.0{1,6})?", form[1:]) or (ends - starts).min() < count * len(
        form
    ):
        return None
    zeros = np.frombuffer(form * count, np.uint8)
    digits = sliding_window_view(np.frombuffer(block, np.uint8), len(zeros))[ends - len(zeros)]
    digits -= zeros
    if (digits.max(axis=0) > 9 * (zeros == ord("0"))).any():
        return None
    first, *rest = (digits[:, at :: len(form)] for at in range(len(form)) if form[at] == ord("0"))
    whole: NDArray[Any] = first.astype(np.uint32 if rest else np.uint8)
    for place in rest:
        whole = 10 * whole + place
    # Both are exact, so the quotient is the very float that a parser gives.
    return whole / 10.0 ** len(last.partition(b".")[2]) if b"." in last else whole


def _read(text: bytes, kinds: list[Any], **how: Any) -> pl.DataFrame | None:
    schema = {str(at): kind for at, kind in enumerate(kinds)}
    header = how["separator"].join(schema) + how.get("eol_char", "\n")
    with suppress(pl.exceptions.PolarsError):
        # The text is valid already, so being lossy only saves a check.
        return pl.read_csv(header.encode() + text, schema=schema, encoding="utf8-lossy", **how)
    return None
