"""The separator of a delimited file, and its rows as the standard library splits them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from itertools import chain, islice
from typing import TypeVar

from riskcert.errors import InputError
from riskcert.readers import limits
from riskcert.readers.headers import LOOKAHEAD, commonest
from riskcert.readers.sources import Source
from riskcert.readers.streams import text_blocks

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
