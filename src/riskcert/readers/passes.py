"""A pass over every part of a table, in this process or on Dask."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from riskcert.progress import progress_bar
from riskcert.readers.batches import Batch, Reading
from riskcert.readers.sheets import Part, Request

Result = TypeVar("Result")
Work = Callable[[Iterator[Batch]], Iterable[Result]]


@dataclass(frozen=True)
class Passes:
    """`parts` pairs each Part, delayed if it is a Dask partition, with the way to read it."""

    parts: Sequence[tuple[Any, Reading]]
    scheduler: str | None = None
    progress: bool = False

    @property
    def readings(self) -> list[Reading]:
        return [reading for _, reading in self.parts]

    @property
    def on_dask(self) -> bool:
        return self.scheduler is not None or not isinstance(self.parts[0][0], Part)

    def run(
        self, title: str, request: Callable[[Reading], Request], work: Work[Result]
    ) -> Iterator[Result]:
        """What `work` yields from the batches of each part, in the order of the parts."""
        if self.on_dask:
            from riskcert.readers.distributed import compute

            task = functools.partial(_on_worker, request, work)
            for results in compute(task, self.parts, title, self.scheduler, self.progress):
                yield from results
            return
        with progress_bar(title, len(self.parts), show=self.progress) as advance:
            for part, reading in self.parts:
                yield from work(_batches(part, reading, request(reading), advance))


def _batches(
    part: Part, reading: Reading, request: Request, advance: Callable[[float], None]
) -> Iterator[Batch]:
    for chunk in part.read(request):
        yield Batch(part.name, chunk, reading)
        advance(chunk.share)


def _on_worker(
    request: Callable[[Reading], Request], work: Work[Result], part: Part, reading: Reading
) -> list[Result]:
    return list(work(_batches(part, reading, request(reading), lambda _share: None)))


def keys_only(reading: Reading) -> Request:
    return reading.request(values=False)


def with_values(reading: Reading) -> Request:
    return reading.request(values=True)
