"""The way in: any source of results becomes a LossTable."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import msgspec

from riskcert.certificate.protocol import Scope, reading_for
from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError
from riskcert.evidence.blocks import checked_scale
from riskcert.evidence.table import LossTable
from riskcert.readers.arrays import array_table


def read(
    source: Any,
    *,
    direction: Literal["losses", "scores"] | None = None,
    loss_range: tuple[float, float] | None = None,
    missing: Literal["refuse", "worst"] = "refuse",
    cluster: str | None = None,
    repeats: Literal["mean", "all"] | None = None,
    id: str | Sequence[str] = (),
    candidate: str | Sequence[str] = (),
    value: str | None = None,
    label: str | None = None,
    judge: str | None = None,
    only: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    header: bool | None = None,
    totals: Literal["skip", "keep"] | None = None,
    files: Literal["parts", "candidates"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    task: str | Sequence[str] = (),
    metric: str | None = None,
    filter: str | None = None,
    assume: str | Sequence[str] = (),
    strict: bool = False,
    manifest: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> LossTable:
    """Read results into a table that `certify` and `compare` accept.

    Args:
        source: A path, glob, folder or list of paths (tables or harness logs; "-" is standard
            input), an examples × candidates array, or a pandas, Polars or Dask frame.
        direction: "scores" if higher is better, "losses" if lower is. Logs need neither.
        loss_range: The range that a value can take, (0, 1) by default.
        missing: "worst" counts missing results against the claim instead of refusing them.
        cluster: Examples that share this column are reduced to one unit.
        repeats: Rows with one id are averaged ("mean", the default), or "all" must pass.
        id, candidate, value, label: The columns with these roles, if their names do not say so.
        judge: The column of a judge's scores. `value` then holds trusted labels, and is empty
            where no one checked.
        only: These are the candidates, and nothing else is. * is a wildcard.
        ignore, keep: Columns to leave out, and columns to take as candidates whatever they seem.
        header, totals, files, decimal, encoding, sheet: Settle a file that is refused as
            ambiguous. The refusal names the option.
        task, metric, filter: Choose from a harness log that holds several. Pooled tasks can each
            have their own, as in metric="arc*=acc_norm,gsm8k=exact_match".
        assume: What you know and the rows cannot show. A refusal names the value to give.
        strict: Refuse a table whose reading is in doubt, instead of warning.
        manifest: The manifest that `split` wrote. Results on its tuning rows are refused.
        scheduler: The address of a Dask cluster to read on.
        progress: Show progress on standard error.

    Returns:
        The table. Its `names` are the candidates, its `notes` say what was read, and its
        `warnings` what is in doubt.

    Examples:
        >>> read([[0, 1], [0, 0], [1, 1]], direction="losses").names
        ('0', '1')
    """
    chosen = {
        name: given for name, given in locals().items() if name in ReadOptions.__struct_fields__
    }
    options = read_options(**chosen)
    if judge is not None:
        options = reading_for([Scope(judge=judge)], options)
    return read_with(source, options, scheduler=scheduler, progress=progress)


def read_options(**chosen: Any) -> ReadOptions:
    """From the keywords of `read`."""
    if chosen.get("loss_range") is not None:
        scale = checked_scale(chosen["loss_range"])
        chosen["loss_range"] = scale.low, scale.high
    if isinstance(chosen.get("manifest"), os.PathLike):
        chosen["manifest"] = os.fspath(chosen["manifest"])
    for name in ("id", "candidate", "ignore", "keep", "only", "task", "assume"):
        if isinstance(chosen.get(name), str):
            chosen[name] = [chosen[name]]
    try:
        return msgspec.convert(chosen, ReadOptions)
    except msgspec.ValidationError as error:
        raise InputError(
            f"A reading option is wrong: {error}. See help(riskcert.read) for the choices."
        ) from error


def read_with(
    source: Any, options: ReadOptions, *, scheduler: str | None = None, progress: bool = False
) -> LossTable:
    return open_table(source, options, scheduler=scheduler, progress=progress).settled()


def open_table(
    source: Any, options: ReadOptions, *, scheduler: str | None = None, progress: bool = False
) -> LossTable:
    """The table with its `doubts` unsettled, so that an earlier certificate can be checked."""
    reopen = functools.partial(open_table, source, scheduler=scheduler, progress=progress)
    return replace(_opened(source, options, scheduler, progress), reopen=reopen)


def _opened(source: Any, options: ReadOptions, scheduler: str | None, progress: bool) -> LossTable:
    """Each kind of source imports only what it needs: an array needs no Polars."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    items = source if isinstance(source, list | tuple) and source else [None]
    if all(isinstance(item, str | os.PathLike) for item in items):
        from riskcert.readers.files import files_table

        return files_table(source, options, scheduler=scheduler, progress=progress)

    is_dask, is_frame = hasattr(source, "to_delayed"), _is_frame(source)
    if not is_frame and not all(isinstance(item, dict) for item in items):
        if not is_dask:
            return array_table(source, options)
        from riskcert.readers.distributed import dask_array_table

        return dask_array_table(source, options, scheduler, progress)

    from riskcert.readers.formats.frames import FRAME, frame_sheet
    from riskcert.readers.formats.records import records_sheet
    from riskcert.readers.rows.arrangement import sheets_table

    if is_dask:
        from riskcert.readers.distributed import dask_sheet

        sheet = dask_sheet(source, scheduler)
    else:
        sheet = frame_sheet(source) if is_frame else records_sheet(FRAME, list(source), first_row=0)
    return sheets_table([sheet], options, scheduler=scheduler, progress=progress)


def _is_frame(source: Any) -> bool:
    """A frame, a series, or a mapping of names to columns."""
    kind = type(source)
    return isinstance(source, Mapping) or any(
        hasattr(kind, mark) for mark in ("to_frame", "collect_schema", "iloc", "__arrow_c_stream__")
    )
