"""JSON and JSON Lines: their values, and the plain tables among them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from riskcert.errors import InputError
from riskcert.readers import limits
from riskcert.readers.formats.frames import columns_sheet
from riskcert.readers.formats.sources import Source
from riskcert.readers.formats.streams import text_blocks
from riskcert.readers.sheets import Sheet
from riskcert.readers.wording import quoted

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[-\[{\d"\].])')


def is_json(source: Source, encoding: str | None) -> bool:
    if source.extension in ("json", "jsonl", "ndjson"):
        return True
    blocks = text_blocks(source, encoding, longest=limits.DOCUMENT_BYTES, size=4096)
    return source.extension not in ("csv", "tsv") and any(
        _JSON_START.match(block) for block, _ in [next(blocks, (b"", 0))]
    )


def parse_json(text: bytes, name: str, first_line: int = 1) -> Any:
    """A bare NaN is accepted, since harnesses write it for a result that they did not score."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
            raise InputError(f"{name} gives {quoted(key)} twice in one object. Keep only one.")
        return fields

    try:
        value = json.loads(text, object_pairs_hook=unique)
    except InputError:
        raise
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        near = getattr(error, "doc", "")[max(0, getattr(error, "pos", 0) - 15) :][:30]
        raise InputError(
            f"Line {line} of {name} is not valid JSON ({getattr(error, 'msg', error)}, "
            f"near {near!r}). Correct it, or if the file was cut short, "
            "write it again."
        ) from error
    if text.count(b"[") + text.count(b"{") > limits.JSON_DEPTH < _depth(value):
        raise _too_deep(name)
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [
            inner for each in level for inner in (each.values() if isinstance(each, dict) else each)
        ]
    return depth


def _too_deep(name: str) -> InputError:
    return InputError(
        f"{name} nests deeper than the limit of {limits.JSON_DEPTH} levels. Flatten it."
    )


def json_values(source: Source, encoding: str | None) -> Iterator[Any]:
    """The value on each line, the items of one array, or the one object that the file holds."""
    blocks = text_blocks(source, encoding, longest=limits.DOCUMENT_BYTES)
    lines = chain.from_iterable(block.splitlines() for block, _ in blocks)
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    start = [line for line in (next(filled, None), next(filled, None)) if line]
    if not start:
        raise InputError(f"{source.name} is empty. Give a file with at least one result.")
    if len(start) == 2 and re.fullmatch(rb"(?s)\s*(\{.*\}|\[[^\[{]*\])\s*", start[0][1]):
        for number, line in chain(start, filled):
            yield parse_json(line, source.name, number)
        return
    whole = bytearray()
    for block, _ in text_blocks(source, encoding, longest=limits.DOCUMENT_BYTES):
        whole += block
        if len(whole) > limits.DOCUMENT_BYTES:
            remedy = "Save it as JSON Lines."
            raise limits.too_large(source.name, "the document", limits.DOCUMENT_BYTES, remedy)
    value = parse_json(bytes(whole), source.name)
    yield from value if isinstance(value, list) else [value]


def records_sheet(name: str, values: Iterable[Any], *, first_row: int) -> Sheet:
    """A table of records, of lists or of numbers; or one object that holds such a table."""
    records = list(values)
    if len(records) == 1 and isinstance(only := records[0], dict) and only:
        tables = [each for each in only.values() if _is_records(each)]
        if len(tables) == 1:
            records = tables[0]
        elif all(isinstance(each, list) for each in only.values()):
            return columns_sheet(name, only, first_row=first_row)
        elif any(isinstance(each, dict | list) for each in only.values()) or len(only) > 20:
            raise InputError(
                f"{name} is neither a harness log that riskcert knows nor a table. Save a record "
                'for each example (in pandas, to_json(orient="records")).'
            )
    rows = [dict(_fields(record)) for record in records]
    header = dict.fromkeys(chain.from_iterable(rows))
    if limits.too_sparse(len(header) * len(rows), sum(map(len, rows))):
        raise InputError(
            f"The records of {name} have {len(header):,} different keys between them, which is "
            "past the limit. Give every record the same keys."
        )
    columns = {key: [row.get(key) for row in rows] for key in header}
    return columns_sheet(name, columns, first_row=first_row)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def _fields(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested objects give columns such as scores.small."""
    if not isinstance(record, dict):
        record = dict(enumerate(record if isinstance(record, list) else [record]))
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
