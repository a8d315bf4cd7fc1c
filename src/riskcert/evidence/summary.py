"""The mergeable summary of a table: all that certifying needs from its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.fingerprint import Digest, RowHasher, table_hash
from riskcert.evidence.tally import Tally

_NO_DIGEST = np.zeros(2, dtype=np.uint64)


@dataclass(frozen=True)
class Summary:
    """Files, streams and clusters all add these up, so they all give the same certificate.

    `losses` is rounded up, for upper bounds. `gains` is one minus the loss rounded down, for lower
    bounds. Units set aside for a prior are in `set_aside` and in nothing else.
    """

    names: tuple[str, ...]
    losses: Tally
    gains: Tally
    digest: Digest
    missing: int = 0
    set_aside: Tally | None = None

    @property
    def n(self) -> int:
        return self.losses.n

    @property
    def data_hash(self) -> str:
        return table_hash(self.names, self.n, self.digest)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.names,
            self.losses + other.losses,
            self.gains + other.gains,
            self.digest + other.digest,
            self.missing + other.missing,
            self.set_aside + other.set_aside if self.set_aside and other.set_aside else None,
        )


def summarise(
    names: tuple[str, ...], block: LossBlock, set_aside: LossBlock | None = None
) -> Summary:
    """The summary of some rows, with no digest."""
    losses = Tally.of_rows(block.upper, block.steps)
    floor = losses if block.lower is block.upper else Tally.of_rows(block.lower, block.steps)
    aside = Tally.of_rows(set_aside.upper, set_aside.steps) if set_aside else None
    return Summary(names, losses, floor.mirrored(), _NO_DIGEST, block.missing, aside)


class Summariser:
    """Turns the blocks of a stream into summaries whose digests identify its rows."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = tuple(names)
        self._hash_rows = RowHasher(self._names)

    def __call__(self, block: LossBlock) -> Summary:
        return replace(summarise(self._names, block), digest=self._hash_rows(block))
