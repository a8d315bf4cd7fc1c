"""The mergeable summary of a table: all that certifying needs from its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.evidence.fingerprint import Digest, RowHasher, table_hash
from riskcert.evidence.histogram import Histogram
from riskcert.evidence.tally import Tally
from riskcert.evidence.weighting import WithWeights, with_weights

Losses = Tally | Histogram | WithWeights

_NO_DIGEST = np.zeros(2, dtype=np.uint64)


@dataclass(frozen=True)
class Summary:
    """Files, streams and clusters all add these up, so they all give the same certificate.

    `losses` is rounded up, for upper bounds. `gains` is one minus the loss rounded down, for lower
    bounds. Units set aside for a prior are in `set_aside` and in nothing else.

    Losses that are all 0 or 1 are in a tally. Others are in a histogram if whole counts were asked
    for, as Gaffke's bound needs, and else in the tally that every other bound needs. A
    histogram of `gains` doubles the work, so a one-sided query may leave it out. Rows with
    weights have summaries of their own, which are whole counts too.
    """

    names: tuple[str, ...]
    losses: Losses
    gains: Losses | None
    digest: Digest
    missing: int = 0
    set_aside: Tally | None = None

    @property
    def n(self) -> int:
        return self.losses.n

    @property
    def tallies(self) -> tuple[Tally, Tally]:
        """`losses` and `gains`, where whole counts were not asked for."""
        assert isinstance(self.losses, Tally), "these losses were summarised for Gaffke's bound"
        assert isinstance(self.gains, Tally)
        return self.losses, self.gains

    @property
    def data_hash(self) -> str:
        return table_hash(self.names, self.n, self.digest)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.names,
            _added(self.losses, other.losses),
            _added(self.gains, other.gains) if self.gains and other.gains else None,
            self.digest + other.digest,
            self.missing + other.missing,
            self.set_aside + other.set_aside if self.set_aside and other.set_aside else None,
        )


def _added(a: Any, b: Any) -> Losses:
    total: Losses = a + b if type(a) is type(b) else Histogram.of(a) + Histogram.of(b)
    return total


def summarise(
    names: tuple[str, ...],
    block: LossBlock,
    set_aside: LossBlock | None = None,
    *,
    whole_counts: bool = False,
    two_sided: bool = True,
) -> Summary:
    """The summary of some rows, with no digest."""
    aside = Tally.of_rows(set_aside.upper, set_aside.steps) if set_aside else None
    if whole_counts and (weights := block.weights):
        upper, lower = block.on_grid()
        gains = with_weights(GRID_STEPS - lower, weights) if two_sided else None
        return Summary(names, with_weights(upper, weights), gains, _NO_DIGEST, block.missing, aside)
    if whole_counts and block.steps > 1:
        above = Histogram.of_rows(block.upper)
        below = Histogram.of_rows(GRID_STEPS - block.lower) if two_sided else None
        return Summary(names, above, below, _NO_DIGEST, block.missing, aside)
    losses = Tally.of_rows(block.upper, block.steps)
    floor = losses if block.lower is block.upper else Tally.of_rows(block.lower, block.steps)
    return Summary(names, losses, floor.mirrored(), _NO_DIGEST, block.missing, aside)


class Summariser:
    """Turns the blocks of a stream into summaries whose digests identify its rows."""

    def __init__(self, names: Sequence[str], *, whole_counts: bool = False) -> None:
        self._names, self._whole_counts = tuple(names), whole_counts
        self._hash_rows = RowHasher(self._names)

    def __call__(self, block: LossBlock) -> Summary:
        summary = summarise(self._names, block, whole_counts=self._whole_counts)
        return replace(summary, digest=self._hash_rows(block))
