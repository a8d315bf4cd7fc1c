"""Where an estimator's randomness comes from, and what its certificate says about that."""

import secrets
from typing import Any

import numpy as np

from riskcert.bounds.rounding import Array
from riskcert.certificate.records import Assumption
from riskcert.rules.assembly import checked, declared
from riskcert.splits import checked_seed, text_keys

# Keeps the draw apart from data that a user made with `default_rng` and the same seed.
_DRAW_STREAM = 0x72_69_73_6B


class Seeds:
    """`split` drives the split and all training. The certifying draw has a stream of its own.

    Without a `random_state` the split's seed is 0, so that refitting does not try other splits.
    """

    def __init__(self, random_state: Any, draw_seed: Any = None) -> None:
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31 - 1)
        self.split = 0 if random_state is None else checked_seed(random_state)
        self._draw_seed = None if draw_seed is None else checked_seed(draw_seed)
        if draw_seed is None and random_state is not None:
            self._draw_seed = int(text_keys([f"draw {self.split}"])[0]) >> 11
        self.recorded = {"split": self.split}
        self.assumptions: list[Assumption] = [
            declared(f"The settings and random_state ({self.split}) were fixed in advance.")
        ]

    @property
    def training(self) -> int:
        """A seed that scikit-learn, LightGBM and XGBoost all accept."""
        return self.split % 2**31

    def draw(self, mean: Array, sigma: Array | float) -> Array:
        """The one certifying draw from a Gaussian posterior, which must be frozen by now."""
        if self._draw_seed is None:
            seed = secrets.randbits(53)  # as many as every JSON reader keeps
            source = checked("The weights were drawn once, from fresh entropy, after training.")
        else:
            seed = self._draw_seed
            source = declared(
                f"The seed of the one draw of weights ({seed}) was fixed in advance, "
                "so it is as good as random. Training did not use it."
            )
        self.recorded["draw"] = seed
        self.assumptions.append(source)
        noise: Array = np.random.default_rng([seed, _DRAW_STREAM]).standard_normal(mean.shape)
        return mean + sigma * noise
