"""A race's journal: a line of JSON for who is raced on what, then one for each call's result."""

import codecs
import math
import os
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

import msgspec

from riskcert.certificate.records import Record
from riskcert.errors import InputError
from riskcert.evidence.raced import Entries, Scorecard

JOURNAL_VERSION = 1
FAILED: Final = "failed"
_MARK = b'{"riskcert_journal":'

_LINE = msgspec.json.Decoder(tuple[int, int, int, float | Literal["failed"] | None])
"""The positions of the candidate, the example and the run, and the result or null.

A call that `FAILED` stopped the race, and a later line may give its result.
"""


class JournalHeader(Record, frozen=True, kw_only=True):
    """What must be the same for a race to resume. Candidates and examples are only hashed."""

    riskcert_journal: int = JOURNAL_VERSION
    candidates_sha256: str
    examples_sha256: str
    settings: dict[str, Any]
    entries: Entries


class _Versioned(msgspec.Struct):
    riskcert_journal: int


class Journalled(NamedTuple):
    """`length` counts the bytes up to the end of the last whole entry."""

    header: JournalHeader
    results: Scorecard
    length: int


def is_journal(source: object) -> bool:
    if not (isinstance(source, str | os.PathLike) and Path(source).is_file()):
        return False
    with Path(source).open("rb") as file:
        return file.read(64).removeprefix(codecs.BOM_UTF8).startswith(_MARK)


def read_journal(path: str | os.PathLike[str]) -> Journalled:
    """A last line that a kill cut short is left out. Any other damage is refused."""
    if not is_journal(path):
        raise InputError(f"{path} is not the journal of a race. Give another file.")
    content = Path(path).read_bytes().rstrip()
    if not content.endswith(b"]") and b"\n" in content:
        content = content.rpartition(b"\n")[0].rstrip()
    first, *lines = content.removeprefix(codecs.BOM_UTF8).splitlines()
    number = 1
    try:
        version = msgspec.json.decode(first, type=_Versioned).riskcert_journal
        if version == JOURNAL_VERSION:
            header = msgspec.json.decode(first, type=JournalHeader)
            results, scale = Scorecard(header.entries), header.entries.scale
            for line in lines:
                number += 1
                candidate, example, run, result = _LINE.decode(line)
                if (key := results.key(candidate, example, run)) is None or key in results.told:
                    raise ValueError("the call is not in the race, or has a result already")
                if result == FAILED:
                    results.failed.add(key)
                    continue
                if result is not None and not scale.low <= result <= scale.high:
                    raise ValueError("the result is outside the range")
                results.told[key] = math.nan if result is None else result
            return Journalled(header, results, len(content))
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(
            f"The journal {path} is damaged at line {number} ({error}). Restore it from a copy."
        ) from error
    raise InputError(
        f"The journal {path} has format {version}, and this riskcert reads format "
        f"{JOURNAL_VERSION}. Upgrade riskcert."
    )
