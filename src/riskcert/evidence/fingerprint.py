"""A hash of a table that ignores the order of its rows and of its columns.

Each row is hashed to 128 bits, with all that any question reads of it: its losses, further
measures, weights and labels. The hashes are added, so blocks merge in any order. This tells tables
apart; it is not built to resist a forger, who would still have to match the statistics.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from riskcert.chance import scramble, text_keys
from riskcert.evidence.blocks import GRID_STEPS, Integers, LossBlock

Digest = NDArray[np.uint64]

_NEXT_COLUMN = np.uint64(0x9E3779B97F4A7C15)


class RowHasher:
    def __init__(self, names: Sequence[str]) -> None:
        salts = np.arange(1, 5, dtype=np.uint64)[:, None]
        self._multipliers = scramble(text_keys(names) + salts) | np.uint64(1)

    def __call__(self, block: LossBlock, *ids: NDArray[np.uint64]) -> Digest:
        """With the keys of their `ids`, rows that swap their results hash otherwise."""
        rows = self._of_losses(block)
        for column in self._further(block, ids):
            rows *= _NEXT_COLUMN
            rows += column
        digest: Digest = scramble(rows).sum(axis=1, dtype=np.uint64)
        return sum(map(self, block.within.values()), digest)

    def _of_losses(self, block: LossBlock) -> NDArray[np.uint64]:
        rows = _combine(block.upper, block.steps, self._multipliers[:2])
        if block.lower is not block.upper:
            rows += _combine(block.upper - block.lower, block.steps, self._multipliers[2:])
        return rows

    def _further(
        self, block: LossBlock, ids: Sequence[NDArray[np.uint64]]
    ) -> Iterator[NDArray[np.uint64]]:
        yield from map(self._of_losses, block.measured.values())
        for numbers in block.numbers.values():
            # Adding 0 turns −0 into 0.
            yield self._multipliers[:2] @ scramble((numbers + 0.0).view(np.uint64)).T
        if block.weights:
            columns = scramble((block.weights.lower + 0.0).view(np.uint64))
            # A column that all candidates share must not depend on which of them comes first.
            yield self._multipliers[:2] @ columns.T if columns.shape[1] > 1 else columns[:, 0]
        yield from ids
        for label in sorted(block.labels):
            texts, places = block.coded(label)
            yield text_keys(map(str, texts))[places]


def _combine(losses: Integers, steps: int, multipliers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    if steps != 1:
        # 0 and 1 get the codes that a 0-1 block gives them, and no code has many trailing zeros.
        losses = losses.astype(np.uint32)
        losses += losses + (losses > 0)
        losses &= 2 * GRID_STEPS - 1
    codes = losses.astype(np.uint64)
    combined: NDArray[np.uint64] = np.einsum("lk,nk->ln", multipliers, codes)
    return combined


def table_hash(names: Sequence[str], n: int, digest: Digest) -> str:
    content = json.dumps([sorted(names), n, digest.tolist()])
    return "rows-v1:" + hashlib.sha256(content.encode()).hexdigest()
