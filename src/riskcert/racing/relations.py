"""Examples that differ, yet share a question or a patient, as a table's reader finds them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from riskcert.errors import refusal
from riskcert.readers.columns.clues import clue_in, is_sampled
from riskcert.readers.columns.contents import Column
from riskcert.readers.columns.names import Role
from riskcert.readers.rows.hidden_repeats import are_uneven, lies_within


@dataclass(frozen=True)
class Related:
    """A `field` that nobody named, whose `labels` are taken for clusters."""

    field: str
    labels: Sequence[Any]


def related(records: Sequence[Any], digests: list[bytes], duplicates: str | None) -> Related | None:
    """The coarsest grouping among the examples' fields. Equal examples alone make none."""
    if duplicates == "independent":
        return None
    distinct = list({each: at for at, each in enumerate(digests)}.values())
    fields = _fields(records)
    groups = {
        name: cells for name, cells in fields.items() if _is_grouping(name, cells.gather(distinct))
    }
    if not groups:
        return None
    name = min(groups, key=lambda each: groups[each].n_unique())
    cells = groups[name]
    if (
        cells.has_nulls()
        or are_uneven(cells.unique_counts().to_numpy())
        or not all(lies_within(each, cells) for each in groups.values())
    ):
        raise refusal(
            "Different examples share values of {name!r}, so they may not be independent. Name "
            "what was drawn independently with {cluster=}. If the examples were, give "
            "{duplicates='independent'}.",
            name=name,
        )
    return Related(name, cells.to_list())


def _fields(records: Sequence[Any]) -> dict[str, pl.Series]:
    """The texts and whole numbers of mappings, named tuples and objects, with null for a gap."""
    found: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(records))
    for at, record in enumerate(records):
        if isinstance(record, Mapping):
            own = record
        else:
            own = (
                record._asdict() if hasattr(record, "_asdict") else getattr(record, "__dict__", {})
            )
        for name, value in own.items():
            if isinstance(name, str) and isinstance(value, str | Integral):
                found[name][at] = str(value).encode(errors="replace").decode() or None
    return {name: pl.Series(cells, dtype=pl.String) for name, cells in found.items()}


def _is_grouping(name: str, cells: pl.Series) -> bool:
    sizes = cells.drop_nulls().unique_counts().to_numpy().astype(np.int64)
    if not 1 < len(sizes) < sizes.sum():
        return False
    column = Column.of(name, cells)
    if column.role in (Role.EXAMPLE_ID, Role.PLAIN_ID):
        return True
    clue = clue_in(column)
    return clue is not None and is_sampled(clue.kind, sizes)
