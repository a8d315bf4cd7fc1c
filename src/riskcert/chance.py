"""Seeded splits that look at ids or positions, never at contents or labels.

The hash is written out here because a split must come out the same in every release, on every
machine and however the rows are partitioned; the hashes of Polars and Python promise none of that.
"""

import hashlib
import secrets
from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from riskcert.errors import InputError


def scramble(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser: a bijection of 64-bit words that spreads every input bit."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def text_keys(texts: Iterable[str]) -> NDArray[np.uint64]:
    """A stable 64-bit key for each text."""
    digests = b"".join(
        hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
        for text in texts
    )
    return np.frombuffer(digests, dtype="<u8").astype(np.uint64)


def checked_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise InputError(
            f"The seed is {seed!r}. Give a whole number from 0 to 2**63 - 1, fixed in advance."
        )
    return int(seed)


def lottery(keys: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    """A number for each unit, from its own key and the seed alone."""
    salt = text_keys([f"split {checked_seed(seed)}"])
    return scramble(scramble(keys ^ salt) + salt)


def in_share(keys: NDArray[np.uint64], share: float, seed: int) -> NDArray[np.bool_]:
    """Pick each unit with chance `share`, from its own key alone, so that streams can be split."""
    return lottery(keys, seed) < np.uint64(int(share * 2**64))


def shuffled_positions(count: int, seed: int) -> NDArray[np.intp]:
    """0..count-1 in a seeded order: slice it for parts of exact sizes."""
    return np.argsort(lottery(np.arange(count, dtype=np.uint64), seed))


def fresh_seed() -> int:
    """New entropy, in a range that every JSON reader keeps exactly."""
    return secrets.randbits(53)


def keyed_seed(seed: int, purpose: str, rows_sha256: str, posterior_sha256: str = "") -> int:
    """A 256-bit seed. A certificate records `seed`, as it was before hashing."""
    text = f"{purpose} {seed} {rows_sha256} {posterior_sha256}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest())


def gaussian_draw(
    mean: NDArray[np.float64], sigma: NDArray[np.float64] | float, seed: int, rows_sha256: str
) -> NDArray[np.float64]:
    """The one certifying draw from a posterior. No training can foresee it: it follows the end."""
    frozen = np.stack(np.broadcast_arrays(mean, sigma)).astype("<f8")
    key = keyed_seed(seed, "draw", rows_sha256, hashlib.sha256(frozen.tobytes()).hexdigest())
    return mean + sigma * np.random.default_rng(key).standard_normal(mean.shape)
