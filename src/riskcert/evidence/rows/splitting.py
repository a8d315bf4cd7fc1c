"""The seeded order of a sample's units, from which every split is cut.

A unit is a row, or all the rows of a group. Its place in the order comes from its position or its
group's id alone, so a new feature moves no training row into the bound. That needs positions and
ids to say nothing of the results. In rows that are sorted by label they do, so there the order is
keyed by all the rows.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.chance import keyed_seed, lottery, text_keys
from riskcert.errors import InputError
from riskcert.evidence.rows.copies import IMPLAUSIBLE, holds_copies
from riskcert.evidence.rows.findings import Findings
from riskcert.evidence.rows.keys import Keys, RowKeys

Positions = NDArray[np.intp]

_MOST_CLASSES_TESTED = 200


@dataclass(frozen=True, eq=False)
class UnitOrder:
    """`rows` in their shuffled order. Unit i holds `rows[starts[i]:starts[i + 1]]`."""

    rows: Positions
    starts: Positions
    keyed_by_rows: bool = False
    copies: int = 0

    def __len__(self) -> int:
        return len(self.starts) - 1

    def rows_of(self, start: int, stop: int | None = None) -> Positions:
        """The rows of these units, still shuffled."""
        return self.rows[self.starts[start] : self.starts[-1 if stop is None else stop]]

    def part(self, rows: Positions, share: float) -> Positions:
        """The rows of the first units among `rows`: that share of them, but never all."""
        among = np.isin(self.rows, rows)
        units = np.repeat(np.arange(len(self)), np.diff(self.starts))[among]
        present = np.unique(units)
        count = min(math.ceil(share * len(present)), len(present) - 1)
        return np.sort(self.rows[among][np.isin(units, present[:count])])

    def note(self, findings: Findings, *, split: bool = True) -> None:
        """Say what the order rests on. Without `split`, all the units certify."""
        if self.copies:
            findings.doubt(
                f"{self.copies} rows repeat another, in a pattern that independent rows do not "
                "give. They were taken for copies, so each distinct row is used once."
            )
        if split and self.keyed_by_rows:
            findings.doubt(
                "The rows are sorted by label, so they were split by a hash of them all. Any "
                "change to the data will split them anew, and move training rows into the bound. "
                "To keep the split, shuffle the rows once and store them in that order."
            )
        elif split:
            findings.record("order-uninformative")


def order_units(
    rows: RowKeys, labels: NDArray[Any], seed: int, groups: NDArray[Any] | None = None
) -> UnitOrder:
    """Shuffle whole groups, or else rows. Rows that are copies beyond chance become one."""
    if groups is not None:
        names, firsts, unit_of = np.unique(groups, return_index=True, return_inverse=True)
        tickets, kept = group_keys(names), np.arange(len(rows))
        # Groups may be listed by label, or numbered by it.
        keyed = any(sorted_by_label(labels[each]) for each in (firsts, np.sort(firsts)))
    else:
        kept = np.arange(len(rows))
        if holds_copies(rows.contents):
            kept = np.sort(np.unique(rows.contents, return_index=True)[1])
        tickets, unit_of = kept.astype(np.uint64), np.arange(len(kept))
        keyed = sorted_by_label(labels[kept])
    if keyed:
        seed = keyed_seed(seed, "split", rows.sha256()) % 2**63
    places = np.argsort(np.argsort(lottery(tickets, seed)))[unit_of]
    starts = np.concatenate([[0], np.cumsum(np.bincount(places))])
    return UnitOrder(kept[np.argsort(places, kind="stable")], starts, keyed, len(rows) - len(kept))


def checked_groups(groups: object, rows: int) -> NDArray[Any]:
    """An id for each row, as numbers or as text."""
    ids = np.asarray(groups)
    ids = ids[:, 0] if ids.shape[1:] == (1,) else ids
    if ids.shape != (rows,):
        raise InputError(f"groups has shape {ids.shape}. Give one id for each of the {rows} rows.")
    gaps = ids != ids if ids.dtype != object else [_is_gap(each) for each in ids.tolist()]
    if np.any(gaps):
        raise InputError(f"Row {np.argmax(gaps)} has no group. Give every row the id of its group.")
    return np.array([_written(each) for each in ids.tolist()]) if ids.dtype == object else ids


def _is_gap(value: object) -> bool:
    # pandas' NA has no truth value, so its comparison is only looked at.
    return value is None or str(value == value) != "True"


def _written(name: object) -> str:
    return str(int(name) if isinstance(name, float) and name % 1 == 0 else name)


def group_keys(groups: NDArray[Any]) -> Keys:
    """By the id as it is written, so that 7, 7.0 and "7" are one group in any table."""
    names, places = np.unique(groups, return_inverse=True)
    return text_keys(map(_written, names.tolist()))[places]


def sorted_by_label(labels: NDArray[Any]) -> bool:
    """Whether a class, or the upper half of the targets, lies in too few runs for a shuffle.

    In a shuffle, the number of runs that m of n rows make is hypergeometric (Wald and Wolfowitz).
    """
    n = len(labels)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    runs = np.bincount(codes[np.diff(codes, prepend=-1) != 0])
    tested = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES_TESTED]
    sizes, runs = sizes[tested], runs[tested]
    if len(sizes) > 2:
        upper = (codes > np.median(codes)).astype(np.intp)
        sizes = np.append(sizes, upper.sum())
        runs = np.append(runs, (np.diff(upper, prepend=0) == 1).sum())
    # Only a count below its mean can be implausibly low, and the tail is slow to sum.
    low = runs < sizes * (n - sizes + 1) / n
    from scipy.stats import hypergeom  # slow to load, and few callers get this far

    tails = hypergeom.cdf(runs[low], n, sizes[low], n - sizes[low] + 1)
    return bool((tails * len(sizes) < IMPLAUSIBLE).any())
