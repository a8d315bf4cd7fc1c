"""The values in a file of JSON or JSON Lines."""

import gc
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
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


class _KeyTwiceError(Exception):
    """Its argument is the key."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _KeyTwiceError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


def parse_json(text: bytes | bytearray, name: str, first_line: int = 1) -> Any:
    """A bare NaN is accepted, since harnesses write it for a result that they did not score."""
    try:
        value = _DECODER.decode(text.decode("utf-8", "surrogatepass").removeprefix("\ufeff"))
    except _KeyTwiceError as twice:
        key = quoted(twice.args[0])
        raise InputError(f"{name} gives {key} twice in one object. Keep only one.") from None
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
    if _nests_too_deep(value):
        raise _too_deep(name)
    return value


def _nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        # What the lists and objects hold, found ten times as fast as by a loop.
        if not (level := gc.get_referents(*level)):
            return False
    return any(isinstance(each, dict | list) for each in level)


def _too_deep(name: str) -> InputError:
    return InputError(
        f"{name} nests deeper than the limit of {limits.JSON_DEPTH} levels. Flatten it."
    )


def _blocks(source: Source, encoding: str | None) -> Iterator[bytes]:
    blocks = text_blocks(source, encoding, longest=limits.DOCUMENT_BYTES, size=limits.MIB)
    return (block for block, _ in blocks)


def _lines(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    lines = chain.from_iterable(map(io.BytesIO, blocks))
    return ((number, line[:-1]) for number, line in enumerate(lines, 1) if not line.isspace())


def _are_lines(name: str, blocks: Iterable[bytes]) -> bool:
    start = [line for _, line in islice(_lines(blocks), 2)]
    if not start:
        raise InputError(f"{name} is empty. Give a file with at least one result.")
    return len(start) == 2 and bool(re.fullmatch(rb"(?s)\s*(\{.*\}|\[[^\[{]*\])\s*", start[0]))


def is_json_lines(source: Source, encoding: str | None) -> bool:
    return _are_lines(source.name, _blocks(source, encoding))


def json_values(source: Source, encoding: str | None) -> Iterator[Any]:
    """The value on each line, the items of one array, or the one object that the file holds."""
    rest, start = _blocks(source, encoding), list[bytes]()

    def noted() -> Iterator[bytes]:
        for block in rest:
            start.append(block)
            yield block

    are_lines, blocks = _are_lines(source.name, noted()), chain(start, rest)
    if are_lines:
        for number, line in _lines(blocks):
            yield parse_json(line, source.name, number)
        return
    whole = bytearray()
    for block in blocks:
        whole += block
        if len(whole) > limits.DOCUMENT_BYTES:
            remedy = "Save it as JSON Lines."
            raise limits.too_large(source.name, "the document", limits.DOCUMENT_BYTES, remedy)
    value = parse_json(whole, source.name)
    yield from value if isinstance(value, list) else [value]
