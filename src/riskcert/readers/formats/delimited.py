"""CSV and its relatives, a block at a time.

Polars parses a block whose quotes are regular. The standard library parses the rest, since it
takes a quote inside a cell for text, and it finds the row where Polars only finds a fault.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.readers import limits
from riskcert.readers.formats.headers import LOOKAHEAD, commonest, find_header
from riskcert.readers.formats.read_ahead import read_ahead
from riskcert.readers.formats.sources import Source
from riskcert.readers.formats.streams import Block, text_blocks
from riskcert.readers.sheets import Chunk, Request, Sheet
from riskcert.readers.wording import quoted

GLANCE_BYTES = 1 << 18
_GLANCE_CELLS = 20_000
_NO_SEPARATOR = "\x1f"
# As numpy.savetxt and R's write.table make it.
_SPACED_ROW = re.compile(r'\s*("[^"]*"|\S+)( +([-+.\de]+|"[^"]*"|TRUE|FALSE|NA|nan))+\s*')

_Item = TypeVar("_Item", bound=Sized)


def first_records(
    source: Source, encoding: str | None, *, every: bool = False
) -> tuple[str, list[list[str]]]:
    """The separator, and the first rows (or all of them) split at it."""

    def lines() -> Iterator[str]:
        blocks = text_blocks(source, encoding, longest=limits.ROW_BYTES, size=GLANCE_BYTES)
        return text_lines(block for block, _ in blocks)

    separator = _find_separator(_enough(lines(), 10 * LOOKAHEAD, GLANCE_BYTES))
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


def _find_separator(lines: list[str]) -> str:
    """The one that splits the largest share of rows into the same number of cells."""
    filled = [line for line in lines if line.strip()]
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


_NEWLINE, _QUOTE = b'\n"'
_FEWEST_DIGIT_COLUMNS = 16
_KEY_BYTES = 96


def delimited_sheet(source: Source, options: ReadOptions) -> Sheet:
    separator, records = first_records(source, options.encoding)
    header = find_header(source.name, records, options.header)
    file = _File(source, options.encoding, separator, len(header.names), header.rows_before_data)
    return Sheet.of(source.name, header.names, file.read, header.notes)


def _heads(block: bytes, starts: NDArray[np.intp], stops: NDArray[np.intp]) -> bytes:
    spans = map(slice, starts.tolist(), stops.tolist())
    return b"\n".join(map(block.__getitem__, spans)) + b"\n"


@dataclass(frozen=True)
class _File:
    source: Source
    encoding: str | None
    separator: str
    width: int
    rows_before_data: int

    def read(self, request: Request) -> Iterator[Chunk]:
        chunks = self._chunks(request)
        return chunks if request.limit else read_ahead(chunks)

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        size = GLANCE_BYTES if request.limit else None
        blocks = text_blocks(self.source, self.encoding, longest=limits.ROW_BYTES, size=size)
        pending, done = b"", 0
        for block, share in blocks:
            block = pending + block
            ends = self._row_ends(block)
            # A quoted cell that spans blocks would be scanned again with each of them.
            if ends is None or len(pending) > limits.MIB:
                yield from self._read_slowly(chain([(block, share)], blocks), done, request)
                return
            cut = int(ends[-1]) + 1 if len(ends) else 0
            block, pending = block[:cut], block[cut:]
            above = min(len(ends), max(0, self.rows_before_data - done))
            if above:
                start = int(ends[above - 1]) + 1
                block, ends, done = block[start:], ends[above:] - start, done + above
            if len(ends):
                chunk = self._parse(block, ends, done, request)
                if chunk is None:
                    yield from self._read_slowly([(block, share)], done, request)
                else:
                    yield replace(chunk, share=share)
                done += len(ends)
        yield from self._read_slowly([(pending, 0.0)], done, request)

    def _row_ends(self, block: bytes) -> NDArray[np.intp] | None:
        """The line feeds outside quotes, or None if some quote is not at the edge of a cell."""
        codes = np.frombuffer(block, dtype=np.uint8)
        ends = np.flatnonzero(codes == _NEWLINE)
        if self.separator == " ":
            return None
        if _QUOTE not in block:
            return ends
        quotes = np.flatnonzero(codes == _QUOTE)
        # A block ends in a line feed, which also stands before its first byte as index -1.
        outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        if not np.isin(outside, [ord(self.separator), _NEWLINE, _QUOTE]).all():
            return None
        return np.compress(np.searchsorted(quotes, ends) % 2 == 0, ends)

    def _parse(
        self, block: bytes, ends: NDArray[np.intp], done: int, request: Request
    ) -> Chunk | None:
        rows = np.arange(len(ends)) + done + 1
        starts = np.concatenate([[0], ends[:-1] + 1])
        if digits := self._parse_digits(block, starts, ends, request):
            return Chunk(digits[0], rows, numbers=digits[1])
        if (keys := self._parse_keys(block, starts, ends, request)) is not None:
            return Chunk(keys, rows)
        values = set(request.values) - set(request.text)
        for kind in (pl.UInt8, pl.Float64, pl.String) if values else (pl.String,):
            cells = self._polars(block, self.width, dict.fromkeys(values, kind), request)
            if cells is not None and cells.height == len(rows):
                kept = np.ones(len(rows), dtype=bool)
                initials = np.frombuffer(block, np.uint8)[starts]
                for at in np.flatnonzero(np.isin(initials, list(b"\n `"))):
                    kept[at] = not self._is_gap([block[starts[at] : ends[at]].decode()])
                return Chunk(cells, rows).where(kept)
        return None

    def _is_gap(self, record: list[str]) -> bool:
        """In a table of one column, an empty line is how a missing result is written."""
        gaps = (
            ("```", "") if self.width > 1 else ("```",)
        )  # a fence ends a table pasted from Markdown
        return len(record) <= 1 and "".join(record).strip(" ") in gaps

    def _polars(
        self, block: bytes, width: int, kinds: dict[int, Any], request: Request
    ) -> pl.DataFrame | None:
        # Leaving columns out is faster, but hides rows with too many cells.
        partial = not request.values and not request.limit
        width = request.columns[-1] + 1 if partial else width
        schema = {str(at): kinds.get(at, pl.String) for at in range(width)}
        header = self.separator.join(schema).encode() + b"\n"
        try:
            return pl.read_csv(
                header + block,
                schema=schema,
                separator=self.separator,
                truncate_ragged_lines=partial,
            )
        except pl.exceptions.PolarsError:
            return None

    def _parse_keys(
        self, block: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp], request: Request
    ) -> pl.DataFrame | None:
        """The first cells of long rows, from their first bytes. One more shows them whole."""
        if (
            request.values
            or request.limit
            or _QUOTE in block
            or (ends - starts).min() <= 2 * _KEY_BYTES
        ):
            return None
        after = request.columns[-1] + 1
        cells = self._polars(
            _heads(block, starts, starts + _KEY_BYTES), after + 1, {}, Request((after,))
        )
        return None if cells is None or cells[str(after)].has_nulls() else cells

    def _parse_digits(
        self, block: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp], request: Request
    ) -> tuple[pl.DataFrame, NDArray[np.uint8]] | None:
        """Rows that end in many one-digit cells, as wide 0-1 tables do, need no parser there.

        Polars reads each row up to its first digit, which shows that no cell is absent or extra.
        """
        count = len(request.values)
        first, span = self.width - count, 2 * (count - 1)
        if (
            count < _FEWEST_DIGIT_COLUMNS
            or request.values != tuple(range(first, self.width))
            or max(request.text, default=-1) >= first
            or (ends - starts).min() <= span
        ):
            return None
        tails = sliding_window_view(np.frombuffer(block, np.uint8), span)[ends - span]
        pairs = tails.view("<u2")
        pairs -= np.uint16(ord(self.separator) + (ord("0") << 8))
        # What is left of a separator and a digit is the digit, in the high byte.
        if np.bitwise_or.reduce(pairs, axis=None) & 0xFF or pairs.max() >> 8 > 9:
            return None
        cells = self._polars(
            _heads(block, starts, ends - span), first + 1, {first: pl.UInt8}, request
        )
        if cells is None or cells.height != len(ends) or cells[str(first)].has_nulls():
            return None
        numbers = np.empty((len(ends), count), dtype=np.uint8)
        numbers[:, 0] = cells[str(first)].to_numpy()
        np.right_shift(pairs, 8, out=numbers[:, 1:], casting="unsafe")
        return cells, numbers

    def _read_slowly(self, blocks: Iterable[Block], done: int, request: Request) -> Iterator[Chunk]:
        shares, columns = [], request.columns

        def contents() -> Iterator[bytes]:
            for block, share in blocks:
                shares.append(share)
                yield block

        records = split_records(
            self.source.name, text_lines(contents()), self.separator, first_row=done + 1
        )
        data = (
            (row, self._fitted(record, row, columns))
            for row, record in enumerate(records, done + 1)
            if row > self.rows_before_data and not self._is_gap(record)
        )
        schema = dict.fromkeys(map(str, request.columns), pl.String)
        while batch := list(islice(data, max(1, request.chunk_rows // 8))):
            cells = pl.DataFrame([record for _, record in batch], schema=schema, orient="row")
            yield Chunk(cells, np.array([row for row, _ in batch]), sum(shares))
            shares.clear()

    def _fitted(self, record: list[str], row: int, columns: list[int]) -> list[str]:
        if extra := [cell for cell in record[self.width :] if cell.strip()]:
            raise InputError(
                f"Row {row} of {self.source.name} has {len(record)} cells, but the header has "
                f"{self.width}: {quoted(extra[0])} is under no column. Put quotes around cells "
                f"that hold the separator {self.separator!r}, or name the column."
            )
        return [record[at] if at < len(record) else "" for at in columns]
