"""The rows that a bound is computed on, each visited exactly once by the library itself."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from riskcert.chance import scramble
from riskcert.errors import InputError
from riskcert.evidence.rows.findings import Findings
from riskcert.evidence.rows.keys import Keys
from riskcert.evidence.rows.splitting import group_keys
from riskcert.progress import progress_bar
from riskcert.torch.data.batch import Batch
from riskcert.torch.data.identity import RowIds, identify, require_same_length
from riskcert.torch.data.overlap import require_comparable_and_unseen
from riskcert.torch.data.rows import DatasetRows
from riskcert.torch.model.inputs import batch_size_for, rows_for
from riskcert.torch.model.network import Network
from riskcert.torch.sampling.planning import probe_rows
from riskcert.torch.sampling.ranks import Ranks

Total = TypeVar("Total")


@dataclass(frozen=True)
class BoundRows:
    rows: DatasetRows
    ids: RowIds
    batch_size: int
    progress: bool
    ranks: Ranks
    findings: Findings = field(default_factory=Findings)
    groups: Keys | None = None

    @classmethod
    def unseen(
        cls,
        network: Network,
        dataset: Any,
        seen: RowIds,
        batch_size: int | None,
        progress: bool,
        ranks: Ranks | None = None,
        groups: NDArray[Any] | None = None,
    ) -> "BoundRows":
        """The sample, once it is known to share no row with `seen`."""
        ranks = ranks or Ranks()
        rows = ranks.here(lambda: rows_for(network, dataset))
        ids = ranks.here(lambda: identify(rows, progress, compared=len(seen) > 0))
        size = ranks.here(lambda: batch_size_for(network, rows, batch_size))
        keys = None if groups is None else group_keys(groups)
        sample = cls(rows, ids, size, progress, ranks, groups=keys)
        # Found now, a changing data set wastes no training.
        if not all(
            ranks.each(lambda: np.isin(sample.opening(8).content_keys(), ids.contents).all())
        ):
            raise _changing_rows()
        ranks.here(lambda: require_comparable_and_unseen(ids, seen, sample.findings, keys))
        if network.quantises_batches:
            sample.findings.record("one-row-at-a-time")
        return sample

    def part(self, positions: NDArray[Any]) -> "BoundRows":
        ids = replace(self.ids, contents=self.ids.contents[positions])
        return replace(self, rows=self.rows.select(positions), ids=ids)

    @property
    def n(self) -> int:
        return len(self.ids)

    @property
    def data_hash(self) -> str:
        """Of the rows and any groups, in any order."""
        ids = self.ids
        if self.groups is not None:
            ids = replace(ids, contents=scramble(ids.contents + self.groups))
        return f"tensor-rows-v1:{ids.sha256()}"

    def probe(self, network: Network) -> Batch:
        return self.opening(probe_rows(network, self.batch_size))

    def opening(self, count: int) -> Batch:
        batch = next(self.rows.batches(count), None)
        if batch is None:
            require_same_length(self.n, 0)
        return batch  # type: ignore[return-value]

    def total(self, work: Callable[[int, Batch], Total]) -> Total:
        """The sum of `work(index, batch)` over all batches, which the ranks take in turn."""
        shares = self.ranks.each(lambda: self._share(work, self.batch_size))
        if sum(checksum for _, checksum in shares) % 2**64 != int(self.ids.contents.sum()):
            raise _changing_rows()
        return reduce(operator.add, (part for totals, _ in shares for part in totals))

    def _share(self, work: Callable[[int, Batch], Total], size: int) -> tuple[list[Total], int]:
        totals: list[Total] = []
        count = checksum = 0
        show = self.progress and self.ranks.rank == 0
        with torch.no_grad(), progress_bar("Certifying", self.n, show=show) as advance:
            for index, batch in enumerate(self.rows.batches(size)):
                count += len(batch)
                if index % self.ranks.size == self.ranks.rank:
                    checksum += int(batch.content_keys().sum(dtype=np.uint64))
                    totals = [reduce(operator.add, totals, work(index, batch))]
                advance(len(batch))
        require_same_length(self.n, count)
        return totals, checksum


def _changing_rows() -> InputError:
    return InputError(
        "The rows changed from one pass to the next, as they do under random augmentation. "
        "A certificate is about fixed rows: give the data set without it."
    )
