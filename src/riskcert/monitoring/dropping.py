"""Which candidates need not be scored any more.

A dropped candidate's later results count as missing, which can only lower its bets' wealth. So the
monitor's one event still holds, whenever and why ever it was dropped, and the others' bounds stand.
"""

import math

import numpy as np

from riskcert.certificate.gate import Limit
from riskcert.monitoring.tracker import Dropped, Tracker
from riskcert.rules.claims import mirrored

_FIRST_LOOK = 8
_CLOSELY_WATCHED = 1 << 14


def next_look(n: int) -> int:
    """The rows at which a stream is looked at are fixed, so that a replay drops the same ones."""
    look = _FIRST_LOOK
    while look <= n:
        look = math.ceil(look * (1.125 if look < _CLOSELY_WATCHED else 2))
    return look


def drop_hopeless(tracker: Tracker, limit: Limit) -> list[str]:
    """Note those that cannot meet the limit or are surely beaten, and return the new ones."""
    names, n = tracker.contenders, tracker.summary.n
    if not n or len(tracker.dropped) >= len(names) - 1:
        return []
    uppers = tracker.uppers("upper")
    best, ceiling = int(uppers.argmin()), limit.ceiling(tracker.quantity)
    span, new = tracker.quantity.span(), []
    level = (
        uppers[best] if ceiling is None else min(uppers[best], (ceiling - span.least) / span.width)
    )
    tally = tracker.evidence.tallies[0]
    if (tally.masses @ tally.knots).max() <= float(level) * tally.column_mass:
        return []  # a lower bound is below its mean
    gains = tracker.uppers("lower")
    for at in np.flatnonzero(1 - gains > float(level) - 1e-9).tolist():
        floor = mirrored(gains[at])
        fails = ceiling is not None and span.at(floor) > ceiling
        if names[at] not in tracker.dropped and (fails or floor > uppers[best]):
            tracker.dropped[names[at]] = Dropped(n, floor, None if fails else names[best])
            new.append(names[at])
    return new


def reason(dropped: Dropped) -> str:
    return "cannot pass" if dropped.rival is None else f"is surely beaten by {dropped.rival}"
