"""The user's one δ, and the part of it that a single attempt may spend."""

from dataclasses import dataclass
from numbers import Integral, Real

from riskcert.bounds.rounding import share_of
from riskcert.errors import InputError

# Below this, shares of δ would leave the range where floats keep their relative precision.
_SMALLEST_DELTA = 1e-300


def checked_count(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) < 2**63:
        raise InputError(f"{name} is {value!r}. Give a whole number from 1 to 2**63 - 1.")
    return int(value)


@dataclass(frozen=True, init=False)
class Budget:
    """Attempts cannot be paid for afterwards: `attempts`, declared first, each get δ / attempts."""

    delta: float
    attempts: int

    def __init__(self, delta: float, attempts: int = 1) -> None:
        if not (isinstance(delta, Real) and _SMALLEST_DELTA <= float(delta) < 1):
            raise InputError(
                f"delta is {delta!r}, but it is the chance that the certificate is wrong. "
                f"Give a number between 0 and 1 (at least {_SMALLEST_DELTA}), such as 0.05."
            )
        object.__setattr__(self, "delta", float(delta))
        object.__setattr__(self, "attempts", checked_count(attempts, "attempts"))

    @property
    def available(self) -> float:
        """What this attempt may spend."""
        return share_of(self.delta, 1, self.attempts)
