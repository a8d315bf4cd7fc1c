"""The values in a file of JSON or JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from riskcert.errors import InputError
from riskcert.messages import quoted
from riskcert.readers import limits
from riskcert.readers.formats.sources import Source
from riskcert.readers.formats.streams import first_text, text_blocks

JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[-\[{\d"\].])')


def is_json(source: Source, encoding: str | None) -> bool:
    if source.extension in ("json", "jsonl", "ndjson"):
        return True
    is_delimited = source.extension in ("csv", "tsv")
    return not is_delimited and bool(JSON_START.match(first_text(source, encoding)))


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


def _lines(source: Source, encoding: str | None) -> Iterator[tuple[int, bytes]]:
    blocks = text_blocks(source, encoding, longest=limits.DOCUMENT_BYTES, size=limits.MIB)
    lines = chain.from_iterable(block.splitlines() for block, _ in blocks)
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def is_json_lines(source: Source, encoding: str | None) -> bool:
    start = [line for _, line in islice(_lines(source, encoding), 2)]
    if not start:
        raise InputError(f"{source.name} is empty. Give a file with at least one result.")
    return len(start) == 2 and bool(re.fullmatch(rb"(?s)\s*(\{.*\}|\[[^\[{]*\])\s*", start[0]))


def json_values(source: Source, encoding: str | None) -> Iterator[Any]:
    """The value on each line, the items of one array, or the one object that the file holds."""
    if is_json_lines(source, encoding):
        for number, line in _lines(source, encoding):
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
