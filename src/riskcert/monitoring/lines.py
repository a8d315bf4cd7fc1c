"""Turning a batch of whole lines into values, and saying what is wrong with any that is bad.

One line is always one row. Clean batches go through Polars or msgspec whole; any other is split
line by line, so that a bad line never takes its neighbours with it.
"""

import codecs
import contextlib
import csv
import functools
import itertools
import json
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.certificate.records import Scale
from riskcert.monitoring.layout import Layout, json_object, split_cells
from riskcert.readers.cells import Notation, as_key
from riskcert.readers.sheets import text_series
from riskcert.readers.wording import listed, quoted

Floats = NDArray[np.float64]
Faults = dict[int, str]
Cells = tuple[Floats, Faults, list[pl.Series]]

_LARGEST_NUMBER = 2**53 - 2


@dataclass(frozen=True)
class Lines:
    """`values` is lines × candidates, with NaN for a missing result and all along a bad line.

    `numbers` are the sequence numbers, NaN where unreadable. A line is `flawed` unless all its
    values are usable, and `impossible` if one is outside the range. `ids` has a series for each
    id column, and `anonymous` marks the lines that lack one.
    """

    data: bytes
    values: Floats
    numbers: Floats | None
    ids: list[pl.Series]
    anonymous: NDArray[np.bool_]
    flawed: NDArray[np.bool_]
    impossible: NDArray[np.bool_]
    faults: Faults
    names: tuple[str, ...]
    scale: Scale

    def size_of(self, count: int) -> int:
        """The bytes in the first `count` lines."""
        if count == len(self.values):
            return len(self.data)
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n"))
        return int(ends[count - 1]) + 1 if count else 0

    def fault(self, row: int) -> str:
        if row in self.faults:
            return self.faults[row]
        values, (low, high) = self.values[row], (self.scale.low, self.scale.high)
        if not self.impossible[row]:
            return f"it has no value for {self.names[np.isnan(values).argmax()]!r}"
        column = ((values < low) | (values > high)).argmax()
        value = repr(float(values[column])).removesuffix(".0")
        return f"{value} for {self.names[column]!r} is outside the range [{low:g}, {high:g}]"

    def repetition(self, row: int) -> str:
        ids = listed(part[row] for part in self.ids)
        return (
            f"its id {ids} in {listed(part.name for part in self.ids)} was counted before, and a "
            "repeat is no new example. Send one row for each example, or use riskcert certify, "
            "which combines repeats. If these are different examples, name the columns that tell "
            "them apart with --id, or leave this one out with --ignore."
        )

    def complaint(self, row: int) -> str:
        if self.impossible[row]:
            remedy = "declare the true range with --range LO HI"
        else:
            remedy = "count such lines as the worst result with --missing worst"
        return (
            f"{self.fault(row)}. Correct the line, {remedy}, "
            "or leave out a column that is no candidate with --ignore."
        )


class LineParser:
    def __init__(self, layout: Layout, notation: Notation) -> None:
        self._layout, self._names = layout, layout.names
        self._notation, self._scale = notation, notation.scale
        numbered = () if layout.sequence is None else (layout.sequence,)
        self._wanted = [*layout.candidates, *numbered]
        self._keys = tuple(layout.columns[column] for column in self._wanted)
        self._id_keys = tuple(layout.columns[column] for column in layout.id)

    def __call__(self, data: bytes) -> Lines:
        separator = self._layout.separator
        table, faults, ids = self._json(data) if separator is None else self._csv(data, separator)
        values, numbers = table[:, : len(self._names)], None
        if self._layout.sequence is not None:
            numbers = table[:, -1]
            unreadable = ~((np.abs(numbers) <= _LARGEST_NUMBER) & (numbers == np.floor(numbers)))
            numbers = np.where(unreadable, np.nan, numbers)
            for row in np.flatnonzero(unreadable).tolist():
                faults.setdefault(row, f"it has no whole number for {self._keys[-1]!r}")
        ids = [as_key(part).alias(key) for key, part in zip(self._id_keys, ids, strict=True)]
        anonymous = np.zeros(len(values), dtype=np.bool_)
        for part in ids:
            if (empty := part == "").any():
                anonymous |= empty.to_numpy()
                for row in empty.arg_true():
                    faults.setdefault(row, f"it has no id in {part.name!r}")
        if faults:
            values = values.astype(np.float64)
            values[list(faults)] = np.nan

        flawed = impossible = np.zeros(len(values), dtype=np.bool_)
        if not self._scale.low <= values.min() <= values.max() <= self._scale.high:
            outside = (values < self._scale.low) | (values > self._scale.high)
            impossible = np.asarray(outside.any(axis=1))
            flawed = impossible | np.isnan(values).any(axis=1)
        return Lines(
            data,
            values,
            numbers,
            ids,
            anonymous,
            flawed,
            impossible,
            faults,
            self._names,
            self._scale,
        )

    def _csv(self, data: bytes, separator: str) -> Cells:
        if _is_plainly_quoted(data, separator) and (read := self._whole_csv(data, separator)):
            return read
        return self._csv_by_line(data, separator)

    def _whole_csv(self, data: bytes, separator: str) -> Cells | None:
        kinds: list[Any] = [] if self._notation.decimal == "comma" else [pl.Float64]
        if self._layout.sequence is None and b"." not in data:
            kinds.insert(0, pl.UInt8)  # 0-1 results are a third quicker this way
        for kind in [*kinds, pl.String]:
            if (frame := self._clean_frame(data, separator, kind)) is not None:
                ids = [frame.to_series(column) for column in self._layout.id]
                wanted = frame[:, self._wanted]
                if kind is pl.String:
                    return *self._of_cells(pl.concat(wanted.get_columns()), {}, order="F"), ids
                return wanted.to_numpy(), {}, ids
        return None

    def _csv_by_line(self, data: bytes, separator: str) -> Cells:
        width = len(self._layout.columns)
        cells: list[str | None] = []
        ids: list[str | None] = []
        faults: Faults = {}
        for row, line in enumerate(data.split(b"\n")[:-1]):
            try:
                split = split_cells(line, separator)
                if len(split) != width:
                    found = f"has {len(split)} cells, not {width}" if line.strip() else "is blank"
                    faults[row] = f"it {found}"
            except csv.Error:
                faults[row] = (
                    "a quote is not closed where its cell ends, or a line break is in a cell"
                )
            cells += (None if row in faults else split[column] for column in self._wanted)
            ids += (None if row in faults else split[column] for column in self._layout.id)
        return *self._of_cells(cells, faults, order="C"), self._id_columns(ids)

    def _clean_frame(self, data: bytes, separator: str, kind: Any) -> pl.DataFrame | None:
        """The table, if every line has every cell and the wanted ones are all of this kind."""
        wanted = set(self._wanted)
        schema = {
            str(at): kind if at in wanted else pl.String for at in range(len(self._layout.columns))
        }
        try:
            frame = pl.read_csv(
                data, has_header=False, separator=separator, schema=schema, encoding="utf8-lossy"
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        # Polars fills a short line with nulls, and may pass over a blank one.
        lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        if frame.height != lines or frame[:, -1].has_nulls():
            return None
        return frame

    def _json(self, data: bytes) -> Cells:
        lines = data.split(b"\n")[:-1]
        with contextlib.suppress(ValueError, RecursionError, msgspec.DecodeError):
            return self._clean_json(lines)

        ids: list[Any] = []
        cells: list[Any] = []
        faults: Faults = {}
        for row, line in enumerate(lines):
            record = json_object(line)
            if record is None:
                faults[row] = "it is not a JSON object" if line.strip() else "it is blank"
            cells += map((record or {}).get, self._keys)
            ids += map((record or {}).get, self._id_keys)
        texts = list(map(self._as_text, cells))
        return *self._of_cells(texts, faults, order="C"), self._id_columns(ids)

    def _clean_json(self, lines: list[bytes]) -> Cells:
        records = map(_clean_decoder(self._keys, self._id_keys).decode, lines)
        rows: Iterable[tuple[Any, ...]] = map(msgspec.structs.astuple, records)
        ids, width = [], len(self._keys)
        if self._id_keys:
            rows = list(rows)
            ids = self._id_columns([part for row in rows for part in row[width:]])
            rows = map(operator.itemgetter(slice(width)), rows)
        numbers = np.fromiter(itertools.chain.from_iterable(rows), np.float64)
        return numbers.reshape(len(lines), -1), {}, ids

    def _id_columns(self, cells: list[Any]) -> list[pl.Series]:
        texts = text_series([None if cell is None else str(cell) for cell in cells])
        count = len(self._id_keys)
        return [texts.gather_every(count, at) for at in range(count)]

    def _as_text(self, cell: Any) -> str:
        if isinstance(cell, str):
            return cell.encode(errors="replace").decode()  # JSON can hold half a character
        text = json.dumps(cell)
        return text.replace(".", ",") if self._notation.decimal == "comma" else text

    def _of_cells(
        self, cells: Sequence[str | None] | pl.Series, faults: Faults, *, order: Any
    ) -> tuple[Floats, Faults]:
        shape = (len(cells) // len(self._keys), len(self._keys))
        values, unreadable = self._notation.parse(pl.Series(cells, dtype=pl.String))
        for place in np.flatnonzero(unreadable).tolist():
            row, column = map(int, np.unravel_index(place, shape, order))
            if row not in faults:
                faults[row] = f"{quoted(cells[place])} for {self._keys[column]!r} is not a number"
        return values.reshape(shape, order=order), faults


@functools.lru_cache(maxsize=1)
def _clean_decoder(keys: tuple[str, ...], ids: tuple[str, ...]) -> "msgspec.json.Decoder[Any]":
    """Takes an object with its ids and a number or a truth value for each key, and nothing less."""
    fields = {f"field{at}": key for at, key in enumerate(keys + ids)}
    kinds: list[Any] = [
        (field, float | bool if at < len(keys) else int | str) for at, field in enumerate(fields)
    ]
    return msgspec.json.Decoder(msgspec.defstruct("Row", kinds, rename=fields, gc=False))


def _is_plainly_quoted(data: bytes, separator: str) -> bool:
    """Polars would join lines at a quote left open, and read "0"1 as a number."""
    if data.startswith(codecs.BOM_UTF8):
        return False
    if b'"' not in data and b"\r" not in data:
        return True
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{separator}]*)'
    text = pl.Series([data.decode(errors="replace")])
    return bool(text.str.contains(rf"\A(?:{cell}(?:[{separator}]|\r?\n))*\z").item())
