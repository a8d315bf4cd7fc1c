"""Catching an example that comes twice, in constant memory: a window of the latest ids' hashes."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.certificate.records import Record
from riskcert.chance import scramble

WINDOW = 100_000

Hashes = NDArray[np.uint64]


class RecentIds(Record, frozen=True):
    """Little-endian 64-bit hashes, oldest first. `probe` tells which hash function made them."""

    probe: str
    hashes: bytes

    def __post_init__(self) -> None:
        if len(self.hashes) % 8:
            raise ValueError("its recent ids are cut short")


def id_hashes(ids: Sequence[pl.Series]) -> Hashes:
    """Polars' hash keeps up with the reading, but may change with its version or the platform."""
    hashes: Hashes = ids[0].hash().to_numpy()
    for part in ids[1:]:
        hashes = scramble(hashes) + part.hash().to_numpy()
    return hashes


class IdWindow:
    """What it catches does not depend on how the rows are batched."""

    def __init__(self) -> None:
        self._recent: Hashes = np.empty(0, dtype=np.uint64)

    def first_repeat(self, hashes: Hashes) -> int | None:
        """The place of the first of `hashes` that equals one of the WINDOW before it."""
        ordered = np.concatenate([self._recent, hashes])
        ordered.sort()
        if not (ordered[1:] == ordered[:-1]).any():
            return None
        order = np.argsort(np.concatenate([self._recent, hashes]), kind="stable")
        repeats = order[1:][(ordered[1:] == ordered[:-1]) & (np.diff(order) <= WINDOW)]
        return int(repeats.min()) - len(self._recent) if len(repeats) else None

    def add(self, hashes: Hashes) -> None:
        self._recent = np.concatenate([self._recent, hashes[-WINDOW:]])[-WINDOW:]

    def saved(self) -> RecentIds | None:
        if not len(self._recent):
            return None
        return RecentIds(_probe(), self._recent.astype("<u8").tobytes())

    def restore(self, saved: RecentIds) -> bool:
        """False if the hashes cannot be compared with those made here."""
        if usable := saved.probe == _probe():
            self.add(np.frombuffer(saved.hashes, dtype="<u8"))
        return usable


def _probe() -> str:
    samples = [pl.Series(["id" * length]) for length in (1, 7, 200)]
    return f"{id_hashes(samples)[0]:016x}"
