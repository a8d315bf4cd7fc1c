"""Dask: its frames and arrays as sources, and its clusters as the place to read."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import Scale
from riskcert.errors import InputError, missing_extra
from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.table import LossTable, Total
from riskcert.messages import listed
from riskcert.progress import progress_bar
from riskcert.readers.arrays import array_blocks, check_shape, numbered_table
from riskcert.readers.formats.frames import FRAME, pandas_sheet
from riskcert.readers.sheets import Chunk, Partition, Request, Sheet

try:
    import dask
    import distributed
except ImportError as error:
    raise InputError(str(missing_extra("dask"))) from error

Result = TypeVar("Result")

_CONNECT_SECONDS = 10

_dask: Any = dask
_distributed: Any = distributed


def compute(
    task: Callable[..., Result],
    arguments: Sequence[tuple[Any, ...]],
    title: str,
    scheduler: str | None,
    progress: bool,
) -> Iterator[Result]:
    """The task's result for each tuple of arguments, in order. Dask redoes lost tasks."""
    delayed = _dask.delayed(functools.partial(_refusal_as_result, task), pure=False)
    calls = [
        delayed(*(_dask.delayed(each, traverse=False, pure=False) for each in given))
        for given in arguments
    ]
    with ExitStack() as stack:
        advance = stack.enter_context(progress_bar(title, len(calls), show=progress))
        client = (
            _current_client() if scheduler is None else stack.enter_context(_connect(scheduler))
        )
        pending = list(client.compute(calls) if client else _dask.compute(*calls))[::-1]
        while pending:
            result = _awaited(pending.pop()) if client else pending.pop()
            if isinstance(result, InputError):
                raise result
            advance(1)
            yield result


def _refusal_as_result(task: Callable[..., Result], *arguments: Any) -> Result | InputError:
    """So that the first fault in the table is the one reported, and no worker logs a traceback."""
    try:
        return task(*arguments)
    except InputError as error:
        return InputError(error.wording)


def _awaited(future: Any) -> Any:
    try:
        return future.result()
    except (distributed.KilledWorker, _distributed.client.FutureCancelledError, OSError) as error:
        raise InputError(
            f"The Dask cluster could not finish ({error}). Check that it is up and that its "
            "workers have enough memory, then run again."
        ) from error


def _current_client() -> Any:
    try:
        return _distributed.default_client()
    except ValueError:
        return None


def _connect(scheduler: str) -> Any:
    try:
        return _distributed.Client(scheduler, set_as_default=False, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). Check the address."
        ) from error


def dask_sheet(frame: Any, scheduler: str | None) -> Sheet:
    if frame.ndim == 1:
        frame = frame.to_frame()
    # Without divisions, an unnamed index of integers may restart in each partition.
    index, names = frame._meta.index, list(frame.columns)
    with_index = index.name is not None or index.dtype.kind not in "iu" or frame.known_divisions

    def as_part(partition: Any, number: int) -> Partition:
        name = f"partition {number} of {FRAME}"
        if list(partition.columns) != names:
            if sorted(map(str, partition.columns)) != sorted(map(str, names)):
                raise InputError(
                    f"The columns of {name} are {listed(partition.columns)}, not {listed(names)}. "
                    "Give every partition the same columns."
                )
            partition = partition[names]
        part: Partition = pandas_sheet(partition, name, with_index=with_index).parts[0]
        return part

    parts = [_dask.delayed(as_part)(each, number) for number, each in enumerate(frame.to_delayed())]

    def first_rows(request: Request) -> Iterator[Chunk]:
        # A few partitions at a time, and more each time, until the caller has seen enough.
        start = 0
        while some := [(part,) for part in parts[start : 4 * start + 1]]:
            heads = compute(lambda part: list(part.read(request)), some, "", scheduler, False)
            yield from [chunk for chunks in heads for chunk in chunks]
            start += len(some)

    empty = pandas_sheet(frame._meta, FRAME, with_index=with_index)
    return replace(empty, parts=parts, first_rows=first_rows)


@dataclass(frozen=True)
class _ArrayRows:
    array: Any
    options: ReadOptions
    scheduler: str | None
    progress: bool
    scale: Scale

    def total(self, of_block: Callable[[LossBlock], Total]) -> Total:
        scale, options = self.scale, self.options

        def add_up(values: Any, number: int) -> Total | None:
            def locate(row: int, column: int) -> str:
                return f"row {row}, column {column} of chunk {number}"

            blocks = array_blocks(values, scale, options, locate)
            totals = (of_block(replace(block, start=None)) for block in blocks)
            return functools.reduce(operator.add, totals) if len(values) else None

        chunks = [(each, number) for number, each in enumerate(self.array.to_delayed().ravel())]
        results = compute(add_up, chunks, "Reading results", self.scheduler, self.progress)
        totals = [each for each in results if each is not None]
        check_shape((len(totals), self.array.shape[1]), self.array.dtype.kind)
        total: Total = functools.reduce(operator.add, totals)
        return total


def dask_array_table(
    array: Any, options: ReadOptions, scheduler: str | None, progress: bool
) -> LossTable:
    check_shape(array.shape, array.dtype.kind)
    array = array[:, None] if array.ndim == 1 else array.rechunk({1: -1})
    rows = functools.partial(_ArrayRows, array, options, scheduler, progress)
    return numbered_table(array.shape[1], rows, options)
