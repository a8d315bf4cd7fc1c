"""`read`: a table to look at, or to give to several calls."""

from dataclasses import replace
from typing import Any

from msgspec.structs import replace as replace_fields

from riskcert.api.keywords import SAMPLED, taking
from riskcert.api.pipeline import table_of
from riskcert.evidence.table import LossTable


@taking(*SAMPLED, "judge")
def read(source: Any, *, progress: bool = False, **options: Any) -> LossTable:
    """Read results into a table that `certify` and `compare` accept.

    Args:
        source: A path, glob, folder or list of paths (tables or harness logs; "-" is standard
            input), an examples × candidates array, or a pandas, Polars or Dask frame.
        progress: Show progress on standard error.

    Returns:
        The table. Its `names` are the candidates, its `notes` say what was read, and its
        `warnings` which cautious readings were taken.

    Examples:
        >>> read([[0, 1], [0, 0], [1, 1]], direction="losses").names
        ('0', '1')
    """
    table = table_of(source, options, progress=progress)
    return replace(table, options=replace_fields(table.options, judge=options.get("judge")))
