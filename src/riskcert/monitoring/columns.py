"""Which columns of a stream hold the candidates, the ids and the sequence numbers.

The rules are those of `certify`. They are given the names and one row, since a stream cannot wait.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.readers.arrays import table_scale
from riskcert.readers.cells import Notation
from riskcert.readers.columns.names import Role, matching, no_such_column, plain, role_of
from riskcert.readers.columns.roles import find_layout
from riskcert.readers.sheets import Sheet, series_reader, text_series
from riskcert.readers.wording import listed, quoted

SEQUENCE_NAMES = ("seq", "sequence", "seq_no", "sequence_number")

_RESULTS = (Role.UNKNOWN, Role.VALUE, Role.CANDIDATE, Role.SETTING)
_NAMED_IDS = (Role.EXAMPLE_ID, Role.PLAIN_ID, Role.OTHER_ID)
_IDS = (*_NAMED_IDS, Role.INDEX, Role.CONTENT)


class Roles(NamedTuple):
    candidates: tuple[int, ...]
    id: tuple[int, ...]
    sequence: int | None


def find_roles(
    source: str, columns: list[str], row: list[str], options: ReadOptions, sequence: str | None
) -> Roles:
    def named(flag: str, *names: str | None) -> list[int]:
        wanted = [name for name in names if name is not None]
        if absent := [name for name in wanted if not matching(columns, name)]:
            raise no_such_column(source, columns, absent[0], flag)
        return [at for name in wanted for at in matching(columns, name)]

    ids = named("--id", *options.id)
    chosen = {*named("--value", options.value), *named("--keep", *options.keep)}
    taken = {*named("--ignore", *options.ignore), *ids, *chosen}
    roles = {
        at: role_of(name) if name else Role.INDEX
        for at, name in enumerate(columns)
        if at not in taken and (name or at == 0)
    }
    numbered = named("--sequence", sequence) or [
        at for at in roles if plain(columns[at]) in SEQUENCE_NAMES
    ]
    if len(numbered) > 1 or chosen & {*numbered}:
        raise InputError(
            f"In {source}, {listed(columns[at] for at in numbered)} cannot number the rows. "
            "Name one column that holds no results with --sequence."
        )
    roles = {at: role for at, role in roles.items() if at not in numbered}
    if not ids and not any(role in _NAMED_IDS for role in roles.values()):
        roles |= {
            at: Role.OTHER_ID
            for at, role in roles.items()
            if role is Role.SETTING and plain(columns[at]).endswith("_id")
        }
    has_value = options.value is not None or any(
        role_of(columns[at]) is Role.VALUE for at in (*roles, *chosen)
    )
    _check_one_row_each(source, {columns[at]: role for at, role in roles.items()}, has_value)

    results = chosen | {at for at, role in roles.items() if role in _RESULTS}
    if not results:
        raise InputError(
            f"{source} has no column of results among {listed(columns)}. Name one with --value."
        )
    shown = sorted({*results, *ids, *(at for at, role in roles.items() if role in _IDS)})
    usable = _as_results(row, len(columns), options)
    cells = [pl.Series([usable[at] if at in results else "text"]) for at in shown]
    sheet = Sheet.of(source, (columns[at] for at in shown), series_reader(cells, 1))
    found = find_layout([sheet], replace(options, ignore=()), table_scale(options))
    return Roles(
        candidates=tuple(shown[at] for at in found.values),
        # Numbers that never repeat need no watching.
        id=() if {*numbered} & {*ids} else tuple(shown[at] for at in found.id),
        sequence=numbered[0] if numbered else None,
    )


def _check_one_row_each(source: str, roles: dict[str, Role], has_value: bool) -> None:
    for name, role in roles.items():
        names_candidates = role in (Role.CANDIDATE, Role.SETTING) and (
            has_value or plain(name).endswith(("_id", "_name"))
        )
        if role is Role.RUN or names_candidates:
            raise InputError(
                f"In {source}, the column {quoted(name)} suggests several rows for one example, "
                "but a monitor needs one row for each example and a column for each candidate. "
                f"If every row is a new example, say --ignore {quoted(name)}."
            )


def _as_results(row: Sequence[str], width: int, options: ReadOptions) -> list[str]:
    """The row with its faults mended, so that a bad first cell does not cost a candidate."""
    scale = table_scale(options)
    cells = [*row, *[""] * width][:width]
    numbers, _ = Notation(scale, options.decimal).parse(text_series(cells))
    usable = (numbers >= scale.low) & (numbers <= scale.high)
    least = repr(scale.low).replace(".", "," if options.decimal == "comma" else ".")
    return [cell if fits else least for cell, fits in zip(cells, usable, strict=True)]
