"""Tables of JSON: a record for each row. JSON Lines streams, and a document is held in memory."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt
from riskcert.messages import quoted
from riskcert.readers import limits
from riskcert.readers.columns.names import Role, role_of
from riskcert.readers.formats.documents import is_json_lines, json_values, parse_json
from riskcert.readers.formats.frames import cells_series, columns_sheet
from riskcert.readers.formats.sources import Source
from riskcert.readers.formats.streams import text_blocks
from riskcert.readers.sheets import Chunk, Faults, Request, Sheet

Fields = dict[str, Any]
Batches = Callable[[], Iterable[tuple[list[Fields], float]]]


def json_sheet(source: Source, options: ReadOptions) -> Sheet:
    if not is_json_lines(source, options.encoding):
        values = list(json_values(source, options.encoding))
        return records_sheet(source.name, values, is_line=source.extension in ("jsonl", "ndjson"))

    def batches() -> Iterator[tuple[list[Fields], float]]:
        blocks = text_blocks(source, options.encoding, longest=limits.DOCUMENT_BYTES, size=1 << 20)
        done = 0
        for block, share in blocks:
            lines = block.splitlines()
            yield (
                _plain_records(block, lines)
                or [
                    _fields(parse_json(line, source.name, number))
                    for number, line in enumerate(lines, done + 1)
                    if line.strip()
                ],
                share,
            )
            done += len(lines)

    return _sheet(source.name, batches, first_row=1)


def line_records(block: bytes) -> tuple[list[Fields], Faults]:
    """The records of a stream, with an empty one for each bad line."""
    lines, faults = block.split(b"\n")[:-1], {}
    records = _plain_records(block, lines)
    for at, line in enumerate([] if records else lines):
        value = None
        with suppress(InputError):
            value = parse_json(line, "")
        if not isinstance(value, dict):
            faults[at] = (
                "it is not a JSON object with distinct keys" if line.strip() else "it is blank"
            )
        records.append({} if at in faults else _fields(value))
    return records, faults


def _plain_records(block: bytes, lines: list[bytes]) -> list[Fields]:
    """With one colon for each key, no key came twice and nothing is nested. Else none."""
    with suppress(ValueError, msgspec.DecodeError):
        records = [] if b"[" in block else list(map(msgspec.json.Decoder(dict).decode, lines))
        return records if sum(map(len, records)) == block.count(b":") else []
    return []


def _fields(record: Any, prefix: str = "") -> Fields:
    """Nested objects give columns such as scores.small."""
    if not isinstance(record, dict):
        record = dict(enumerate(record if isinstance(record, list) else [record]))
    fields: Fields = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields |= _fields(value, f"{prefix}{key}.")
        else:
            fields[f"{prefix}{key}"] = value
    return fields


@dataclass(frozen=True)
class Keys:
    """The columns of some records."""

    header: tuple[str, ...]

    def chunk(self, records: list[Fields], request: Request) -> Chunk:
        numbers, columns = None, request.columns
        if len(request.values) > 1 and not {*request.values} & {*request.text}:
            with suppress(KeyError, TypeError, OverflowError):  # unless every one is a number
                rows = map(itemgetter(*(self.header[at] for at in request.values)), records)
                numbers = np.array(array("d", chain.from_iterable(rows))).reshape(len(records), -1)
        if numbers is None or np.isnan(numbers).any():
            numbers = None
        else:
            columns = sorted({*request.text})
        cells = {
            str(at): cells_series([record.get(self.header[at]) for record in records])
            for at in columns
        }
        return Chunk(pl.DataFrame(cells), np.arange(len(records)), numbers=numbers)

    def lines(self, block: bytes, request: Request) -> tuple[Chunk, Faults]:
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            if chunk := self._complete(block, request):
                return chunk, {}
        records, faults = line_records(block)
        return self.chunk(records, request), faults

    def _complete(self, block: bytes, request: Request) -> Chunk | None:
        """Twice as fast, for lines that have each key once and a number for each value."""
        lines, values = block.split(b"\n")[:-1], request.values
        is_plain = block.count(b":") == len(lines) * len(self.header)
        if not (values and is_plain) or {*values} & {*request.text}:
            return None
        order = (*values, *(at for at in range(len(self.header)) if at not in values))
        decoder = _decoder(tuple(self.header[at] for at in order), len(values))
        rows: Iterable[tuple[Any, ...]] = map(msgspec.structs.astuple, map(decoder.decode, lines))
        rows = list(rows) if request.text else rows
        cells = {
            str(at): cells_series(map(itemgetter(order.index(at)), rows)) for at in request.text
        }
        rows = map(itemgetter(slice(len(values))), rows)
        numbers = np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(lines), -1)
        return Chunk(pl.DataFrame(cells), np.arange(len(lines)), numbers=numbers)


@lru_cache(maxsize=1)
def _decoder(keys: tuple[str, ...], numbers: int) -> "msgspec.json.Decoder[Any]":
    """For an object with all these keys, of which the first few hold numbers."""
    names = {f"at{at}": key for at, key in enumerate(keys)}
    kinds: list[Any] = [float | bool] * numbers + [int | float | str | bool | None] * len(keys)
    row = msgspec.defstruct("Row", zip(names, kinds, strict=False), rename=names, gc=False)
    return msgspec.json.Decoder(row)


def _sheet(name: str, batches: Batches, *, first_row: int) -> Sheet:
    header: Fields = {}
    rows = cells = 0
    for records, _ in batches():
        header |= dict.fromkeys(chain.from_iterable(records))
        rows, cells = rows + len(records), cells + sum(map(len, records))
        if limits.too_sparse(len(header) * rows, cells):
            raise InputError(
                f"The records of {name} have {len(header):,} different keys between them, which "
                "is past the limit. Give every record the same keys."
            )
    keys = Keys(tuple(header))

    def read(request: Request) -> Iterator[Chunk]:
        done, step = first_row, request.chunk_rows
        for records, share in batches():
            for start in range(0, len(records), step):
                chunk = keys.chunk(records[start : start + step], request)
                part = share * len(chunk.rows) / len(records)
                yield replace(chunk, rows=chunk.rows + done + start, share=part)
            done += len(records)

    return Sheet.of(name, header, read)


def records_sheet(
    name: str, values: list[Any], *, first_row: int = 1, is_line: bool = False
) -> Sheet:
    """A table of records, of lists or of numbers; or one object that holds such a table."""
    doubts: dict[str, Doubt] = {}
    if len(values) == 1 and isinstance(only := values[0], dict) and only:
        tables = [each for each in only.values() if _is_list_of(dict, each)]
        if _is_one_example(only, tables, is_line):
            pass
        elif len(tables) == 1:
            values, doubts = tables[0], dict(_listed_apart(only, tables[0]))
        elif isinstance(only.get("columns"), list) and _is_list_of(list, only.get("data")):
            return _split_sheet(name, only["columns"], only["data"])
        elif all(isinstance(each, list) for each in only.values()):
            return columns_sheet(name, only, first_row=first_row)
        elif any(isinstance(each, dict | list) for each in only.values()) or len(only) > 20:
            raise InputError(
                f"{name} is neither a harness log that riskcert knows nor a table. Save a record "
                'for each example (in pandas, to_json(orient="records")).'
            )
    records = list(map(_fields, values))
    return replace(_sheet(name, lambda: [(records, 1.0)], first_row=first_row), doubts=doubts)


def _split_sheet(name: str, header: list[Any], rows: list[list[Any]]) -> Sheet:
    """As MLflow saves a table, and pandas with orient="split"."""
    names = list(map(str, header))
    if {*map(len, rows)} != {len({*names})} or len({*names}) < len(names):
        raise InputError(f"In {name}, give each column its own name, and a cell in every row.")
    records = [_fields(dict(zip(names, row, strict=True))) for row in rows]
    return _sheet(name, lambda: [(records, 1.0)], first_row=1)


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, kind) for each in value)


def _is_one_example(record: Fields, tables: list[list[Fields]], is_line: bool) -> bool:
    """It has a result of its own, and its lists (steps, say) are not of other examples."""

    def has_id(fields: Fields) -> bool:
        return any(role_of(str(key)) in (Role.PLAIN_ID, Role.EXAMPLE_ID) for key in fields)

    has_result = any(type(value) in (int, float, bool) for value in record.values())
    lists_examples = any(has_id(table[0]) for table in tables) and not (is_line and has_id(record))
    return has_result and (is_line or has_id(record)) and not lists_examples


def _listed_apart(document: Fields, table: list[Fields]) -> Iterator[tuple[str, Doubt]]:
    """Signs of examples that the table lacks: another list, or a larger count."""
    beside = {key: value for key, value in _fields(document).items() if value is not table}
    counts = {value for value in beside.values() if type(value) is int}
    for key, value in beside.items():
        failures = re.search("(?i)error|fail|skip|timeout|crash", key)
        if isinstance(value, list) and value:
            doubted = failures or len(table) + len(value) in counts or len(value) > 5
            found = f"lists {len(value):,} more items"
        else:
            is_total = re.search(r"(?i)(^|[._])(total|count|n|(n|num|total)_\w+ples)$", key)
            doubted = type(value) is int and bool(is_total) and value > len(table)
            found = f"is {value}"
        if doubted:
            text = (
                f"Beside the {len(table):,} records, {quoted(key)} {found}. If examples failed and "
                "are not among the records, the bound is too low: add them and say --missing "
                f"worst. If not, say --ignore {quoted(key)}."
            )
            yield key, Doubt(text)
