"""What each argument may hold. Anything else is refused, never repaired."""

import reprlib
import sys
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.rounding import EPS, LIBM, TINY, TOTAL_ULPS, Array, Reals, total, up
from riskcert.errors import InputError

# How far rounding may take a sum of probabilities from 1. Any excess is divided out.
SUM_TOLERANCE = 1e-9


class Domain(NamedTuple):
    """A closed range of floats, and its description for a message."""

    least: float
    most: float
    wanted: str
    whole: bool = False


_LARGEST = sys.float_info.max
UNIT = Domain(0, 1, "between 0 and 1")
RISK = Domain(0, 1, "between 0 and 1 (for a loss in [a, b], pass (loss − a)/(b − a))")
OPEN_UNIT = Domain(TINY, 1 - EPS / 2, "above 0 and below 1")
NOT_NEGATIVE = Domain(0, np.inf, "at least 0")
POSITIVE = Domain(TINY, _LARGEST, "above 0 and finite")
FINITE = Domain(-_LARGEST, _LARGEST, "finite")

_USUAL = {
    **dict.fromkeys(["risk", "risks", "losses", "q"], RISK),
    **dict.fromkeys(["prior", "weights"], UNIT),
    **dict.fromkeys(["delta", "u", "bets"], OPEN_UNIT),
    **dict.fromkeys(["kl", "log_loss", "log_losses", "posterior"], NOT_NEGATIVE),
    **dict.fromkeys(["lam", "lams", "c", "draws", "sigma", "prior_sigma"], POSITIVE),
    **dict.fromkeys(["mean", "prior_mean", "drawn"], FINITE),
    "log_ratio": Domain(-_LARGEST, np.inf, "finite or +inf"),
    # Below 2⁵³ every count is a float, so n and errors carry no rounding error.
    "n": Domain(1, 2**53 - 1, "a whole number from 1 to 2^53 − 1", whole=True),
    "errors": Domain(0, 2**53 - 1, "a whole number from 0 to n", whole=True),
}


def checked(domains: Mapping[str, Domain] = _USUAL, /, **arguments: ArrayLike) -> list[Reals]:
    """The arguments as float64, each within its name's usual domain or that given in `domains`."""
    values = {
        name: _within(name, value, domains.get(name) or _USUAL[name])
        for name, value in arguments.items()
    }
    require_broadcast({name: value.shape for name, value in values.items()})
    return list(values.values())


def require_broadcast(shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Refuse shapes that do not broadcast."""
    arrays = {name: shape for name, shape in shapes.items() if shape}
    if len(arrays) < 2:
        return
    try:
        np.broadcast_shapes(*arrays.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in arrays.items())
        raise InputError(f"The shapes must broadcast together, but they are: {listed}.") from None


def _within(name: str, value: ArrayLike, domain: Domain) -> Reals:
    numbers = _floats(name, value)
    # A NaN fails every comparison, and `min` hands it on.
    if numbers.ndim == 0:
        number = float(numbers)
        if domain.least <= number <= domain.most and (not domain.whole or number.is_integer()):
            return np.float64(number)
    elif numbers.size == 0 or (
        numbers.min() >= domain.least
        and numbers.max() <= domain.most
        and (not domain.whole or np.array_equal(numbers, np.floor(numbers)))
    ):
        return numbers
    valid = (numbers >= domain.least) & (numbers <= domain.most)
    if domain.whole:
        valid &= numbers == np.floor(numbers)
    index = np.unravel_index(np.argmin(valid), numbers.shape)
    place = f"{name}[{', '.join(map(str, index))}]" if index else "it"
    raise InputError(
        f"{name} must be {domain.wanted}, but {place} is {np.asarray(value)[index].item()!r}."
    )


def _floats(name: str, value: ArrayLike) -> Array:
    try:
        given = np.asarray(value)
    except (ValueError, TypeError):
        given = np.asarray(None)
    # Text, fractions and long doubles would be rounded to nearest, and a mask would be dropped.
    if given.dtype.kind not in "biuf" or given.itemsize > 8 or _has_masked_cells(value):
        raise InputError(
            f"{name} must be a float, a 64-bit integer or a full array of them, "
            f"but it is {reprlib.repr(value)}."
        )
    return given.astype(np.float64, copy=False)


def _has_masked_cells(value: ArrayLike) -> bool:
    return isinstance(value, np.ndarray) and hasattr(value, "mask") and bool(np.any(value.mask))


def vector(name: str, value: ArrayLike, size: int | None = None) -> Array:
    """A checked argument that must be one non-empty row of numbers, `size` of them if given."""
    values: Array = checked(**{name: value})[0]
    if values.ndim != 1 or values.size == 0 or size not in (None, values.size):
        raise InputError(
            f"{name} must be a list of {size or 'one or more'} numbers, "
            f"but its shape is {values.shape}."
        )
    return values


def loss_table(losses: ArrayLike) -> Array:
    """Checked losses that must be one column, or examples × candidates."""
    table: Array = checked(losses=losses)[0]
    if table.ndim not in (1, 2) or table.size == 0:
        raise InputError(
            f"losses must be one column or examples × candidates, but its shape is {table.shape}."
        )
    return table


def posterior_mass(posterior: Array) -> float:
    """The sum of a posterior's weights, within `TOTAL_ULPS`. It must be 1 but for rounding."""
    mass = total(posterior)
    if not abs(mass - 1) <= SUM_TOLERANCE:
        raise InputError(f"posterior must sum to 1, but it sums to {mass!r}. Divide it by its sum.")
    return mass


def log_excess(name: str, weights: Array) -> float:
    """ln max(1, Σ weights) rounded up: the price of weights whose rounding takes them above 1."""
    mass = total(weights)
    if not 0 < mass <= 1 + SUM_TOLERANCE:
        raise InputError(
            f"{name} must sum to more than 0 and at most 1, but the sum is {mass!r}. "
            "Divide by the sum."
        )
    return max(0.0, float(up(mass, TOTAL_ULPS)) - 1)  # ln x ≤ x − 1, and this difference is exact


def grid_prices(weights: ArrayLike | None, size: int) -> Reals:
    """ln(1/w) for each point of a weighted grid, rounded up. The default weights are 1/size."""
    if weights is None:
        return np.full(size, up(np.log(size), LIBM))
    weights = vector("weights", weights, size)
    return up(log_excess("weights", weights) - np.log(weights), LIBM + 1)
