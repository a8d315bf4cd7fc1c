"""Randomness that stays random under a constant seed.

A bound that averages over a split or a draw is false if the data happen to suit the one that a
constant seed gives. So the seed is hashed with all the rows: other rows then get unrelated numbers,
as long as SHA-256 acts as a random function, and the same rows get the same ones again.
"""

import hashlib
import secrets

import numpy as np
from numpy.typing import NDArray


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
