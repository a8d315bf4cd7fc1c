"""Integer statistics of each candidate's losses, which add up across blocks of rows.

A fractional loss is shared between the two knots around it, in the proportions that keep its
mean. So the mean is exact, and the mean of any convex function of the loss (such as a bet's log
loss) can only be overstated. One histogram thus serves every bet on the safe side.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from riskcert.evidence.blocks import GRID_BITS, Integers

_INTERVAL_BITS = 6
_INTERVALS = 1 << _INTERVAL_BITS
_ROW_MASS_BITS = GRID_BITS - _INTERVAL_BITS
_ROW_MASS = 1 << _ROW_MASS_BITS
# So many rows have a count and a sum of remainders that fit side by side in 63 bits.
_PACKED_ROWS = 1 << 19
_COUNT_SHIFT = _ROW_MASS_BITS + 19


@dataclass(frozen=True)
class Tally:
    """`masses[h, j]` is candidate h's mass at the j-th of evenly spaced knots from 0 to 1.

    A 0-1 loss has two knots and each row weighs 1; any other has 65 and each row weighs 2^24.
    """

    n: int
    masses: NDArray[np.int64]

    @classmethod
    def of_errors(cls, errors: Integers, n: int) -> "Tally":
        masses = np.empty((len(errors), 2), dtype=np.int64, order="F")  # long runs add faster
        masses[:, 1] = errors
        masses[:, 0] = n - masses[:, 1]
        return cls(n, masses)

    @classmethod
    def of_rows(cls, losses: Integers, steps: int) -> "Tally":
        n, columns = losses.shape
        if steps == 1:
            # Adding bytes is several times faster than widening them, and 128 cannot overflow.
            whole = n - n % 128
            runs = losses[:whole].reshape(-1, 128, columns).sum(axis=1, dtype=np.uint8)
            rest = losses[whole:].sum(axis=0, dtype=np.uint8)
            return cls.of_errors(runs.sum(axis=0, dtype=np.int64) + rest, n)
        knots = _INTERVALS + 1
        masses, passed_on = np.zeros((2, columns * knots), dtype=np.int64)
        for first in range(0, n, _PACKED_ROWS):
            rows = losses[first : first + _PACKED_ROWS].astype(np.int64, copy=False)
            cells, packed = rows >> _ROW_MASS_BITS, rows & (_ROW_MASS - 1)
            cells += np.arange(columns) * knots
            packed |= 1 << _COUNT_SHIFT  # one scattered sum then counts the rows too
            sums = np.zeros_like(masses)
            np.add.at(sums, cells.ravel("K"), packed.ravel("K"))
            masses += sums >> _COUNT_SHIFT << _ROW_MASS_BITS
            passed_on += sums & ((1 << _COUNT_SHIFT) - 1)
        masses -= passed_on
        masses[1:] += passed_on[:-1]  # a loss of 1 passes nothing on, so columns do not mix
        return cls(n, masses.reshape(columns, knots))

    @classmethod
    def like(cls, histogram: NDArray[np.float64], n: int, *, whole: bool) -> "Tally":
        """One candidate whose n rows have these shares on the knots. It is for projections."""
        if whole:
            return cls.of_errors(np.array([round(histogram[-1] * n)]), n)
        masses = np.zeros((1, _INTERVALS + 1), dtype=np.int64)
        masses[0, :: _INTERVALS // (len(histogram) - 1)] = np.minimum(
            histogram * n * _ROW_MASS, 2**62
        )
        return cls(n, masses)

    @property
    def is_zero_one(self) -> bool:
        return bool(self.masses.shape[1] == 2)

    @property
    def knots(self) -> NDArray[np.float64]:
        return np.linspace(0.0, 1.0, self.masses.shape[1])

    @property
    def column_mass(self) -> int:
        return self.n * (1 if self.is_zero_one else _ROW_MASS)

    def totals(self) -> NDArray[np.float64]:
        """Each candidate's sum of losses, to float precision: for ranking, not for bounds."""
        total: NDArray[np.float64] = self.masses @ self.knots
        return total if self.is_zero_one else total / _ROW_MASS

    def sharpness(self) -> float:
        """The log weight that a learnt prior takes from a candidate for each unit of loss.

        It is 3 for a standard deviation of the best candidate's total, were its losses 0-1.
        """
        least = float(self.totals().min())
        return 3 / math.sqrt(least * (1 - least / max(self.n, 1)) + 1)

    def exact_mean(self, candidate: int) -> tuple[int, int]:
        """The numerator and denominator of one candidate's mean loss."""
        masses = self.masses[candidate].tolist()
        total = sum(knot * mass for knot, mass in enumerate(masses))
        return total, (len(masses) - 1) * self.column_mass

    def select(self, candidates: Integers) -> "Tally":
        return Tally(self.n, self.masses[candidates])

    def mirrored(self) -> "Tally":
        """The tally of one minus the loss."""
        return Tally(self.n, self.masses[:, ::-1])

    def __add__(self, other: "Tally") -> "Tally":
        if self.is_zero_one == other.is_zero_one:
            return Tally(self.n + other.n, self.masses + other.masses)
        coarse, fine = (self, other) if self.is_zero_one else (other, self)
        masses = fine.masses.copy()
        masses[:, [0, -1]] += coarse.masses * _ROW_MASS
        return Tally(self.n + other.n, masses)
