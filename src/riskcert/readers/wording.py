"""Phrases that the readers' notes and refusals share."""

from collections.abc import Iterable

COUNT_AS_WORST = "count missing results against the claim with --missing worst"


def quoted(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 80 else shown[:77] + "...")


def listed(names: Iterable[object], most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
