"""A tier of bets, as a proof saves it."""

from riskcert.certificate.records import Count, Fraction01, Record


class Tier(Record, frozen=True):
    """Risks above the tier before and up to `ceiling` are tested by every second bet from `first`.

    The stakes on those bets are in the ratio 1 : 1/4 : 1/9 and so on, each as a whole number of
    millionths, rounded down.
    """

    ceiling: Fraction01
    first: Count
