"""The mergeable summary of a table: all that certifying needs from its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.fingerprint import Digest, RowHasher, table_hash
from riskcert.evidence.tally import Tally
from riskcert.splits import in_share


@dataclass(frozen=True)
class Summary:
    """Files, streams and clusters all add these up, so they all give the same certificate.

    `losses` is rounded up, for upper bounds. `gains` is one minus the loss rounded down, for lower
    bounds. Units set aside for a prior are in `set_aside` and the digest, and in nothing else.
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
        units = self.n + (self.set_aside.n if self.set_aside else 0)
        return table_hash(self.names, units, self.digest)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.names,
            self.losses + other.losses,
            self.gains + other.gains,
            self.digest + other.digest,
            self.missing + other.missing,
            self.set_aside + other.set_aside if self.set_aside and other.set_aside else None,
        )


class Summariser:
    """Turns blocks into summaries, setting a seeded `share` of the units aside if asked."""

    def __init__(self, names: Sequence[str], *, share: float | None = None, seed: int = 0) -> None:
        self._names = tuple(names)
        self._hash_rows = RowHasher(self._names)
        self._share = share
        self._seed = seed

    def __call__(self, block: LossBlock) -> Summary:
        kept, set_aside = block, None
        if self._share is not None:
            chosen = in_share(block.keys(), self._share, self._seed)
            kept, set_aside = block.rows(~chosen), Tally.of_rows(block.upper[chosen], block.steps)
        losses = Tally.of_rows(kept.upper, kept.steps)
        floor = losses if kept.lower is kept.upper else Tally.of_rows(kept.lower, kept.steps)
        digest = self._hash_rows(block)
        return Summary(self._names, losses, floor.mirrored(), digest, block.missing, set_aside)
