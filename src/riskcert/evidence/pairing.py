"""Summaries of each candidate's loss minus the baseline's on the same row."""

from dataclasses import dataclass

import numpy as np

from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.evidence.fingerprint import RowHasher, table_hash
from riskcert.evidence.summary import Summary
from riskcert.evidence.table import LossTable
from riskcert.evidence.tally import Tally


@dataclass(frozen=True)
class Pairs:
    """`summary` is of (1 + difference) / 2, in [0, 1]; the rest describes the table itself."""

    summary: Summary
    names: tuple[str, ...]
    zero_one: bool

    @property
    def data_hash(self) -> str:
        return table_hash(self.names, self.summary.n, self.summary.digest)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.summary + other.summary, self.names, self.zero_one and other.zero_one)


def pair_up(table: LossTable, baseline: str) -> Pairs:
    """Subtract the baseline from each other candidate, row by row.

    The upper end of a difference takes the candidate at its worst and the baseline at its best,
    and the lower end the reverse, so a missing result counts against each side.
    """
    names = table.names  # the table itself must not travel to a cluster with `of_block`
    is_baseline = np.array([name == baseline for name in names])
    others = tuple(name for name in names if name != baseline)
    hash_rows = RowHasher(names)

    def of_block(block: LossBlock) -> Pairs:
        upper, lower = block.on_grid()
        above = (GRID_STEPS + upper[:, ~is_baseline] - lower[:, is_baseline] + 1) // 2
        below = (GRID_STEPS + lower[:, ~is_baseline] - upper[:, is_baseline]) // 2
        losses, floor = (Tally.of_rows(side, GRID_STEPS) for side in (above, below))
        summary = Summary(others, losses, floor.mirrored(), hash_rows(block), block.missing)
        return Pairs(summary, names, block.steps == 1)

    return table.rows.total(of_block)
