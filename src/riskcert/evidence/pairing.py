"""Summaries of each candidate's loss minus the baseline's on the same row."""

import numpy as np

from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.evidence.fingerprint import RowHasher, table_hash
from riskcert.evidence.summary import Summary
from riskcert.evidence.table import LossTable
from riskcert.evidence.tally import Tally


def paired_summary(table: LossTable, baseline: str) -> tuple[Summary, str]:
    """The summary of (1 + difference) / 2, which lies in [0, 1], and the hash of the whole table.

    The upper end of a difference takes the candidate at its worst and the baseline at its best,
    and the lower end the reverse, so a missing result counts against each side.
    """
    is_baseline = np.array([name == baseline for name in table.names])
    others = tuple(name for name in table.names if name != baseline)
    hash_rows = RowHasher(table.names)

    def of_block(block: LossBlock) -> Summary:
        upper, lower = block.on_grid()
        above = (GRID_STEPS + upper[:, ~is_baseline] - lower[:, is_baseline] + 1) // 2
        below = (GRID_STEPS + lower[:, ~is_baseline] - upper[:, is_baseline]) // 2
        losses, floor = (Tally.of_rows(side, GRID_STEPS) for side in (above, below))
        return Summary(others, losses, floor.mirrored(), hash_rows(block), block.missing)

    summary = table.rows.total(of_block)
    return summary, table_hash(table.names, summary.n, summary.digest)
