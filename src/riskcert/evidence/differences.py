"""The mergeable summary of paired sampling: fixed losses on all rows, and drawn changes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import Histogram, Whole


@dataclass(frozen=True)
class PairedLosses:
    """For each of a few statistics, in grid steps.

    `reference` is its sum over `rows` rows. `changes` counts, for each draw, (1 + d)/2 rounded up,
    where d is the mean over `block` rows of the drawn value minus the reference's.
    """

    rows: int
    reference: tuple[int, ...]
    changes: Histogram
    block: int

    @classmethod
    def of(cls, reference: Whole, differences: Iterable[Whole], block: int) -> "PairedLosses":
        """From rows × statistics, and pieces of draws × statistics that are sums over a block."""
        changes = Histogram.of_rows(np.empty((0, reference.shape[1]), np.int64))
        for sums in differences:
            changes += Histogram.of_rows(-(-(GRID_STEPS * block + sums) // (2 * block)))
        return cls(len(reference), tuple(reference.sum(axis=0).tolist()), changes, block)

    def __add__(self, other: "PairedLosses") -> "PairedLosses":
        reference = tuple(map(sum, zip(self.reference, other.reference, strict=True)))
        changes = self.changes + other.changes
        return PairedLosses(self.rows + other.rows, reference, changes, self.block)
