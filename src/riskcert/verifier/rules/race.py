"""Replays a race: it stopped where it could, paid for that, and claims nothing of the dropped."""

from collections.abc import Sequence
from fractions import Fraction

from riskcert.certificate.proofs.race import RaceProof
from riskcert.certificate.proofs.selection import LearntPrior
from riskcert.verifier.replay import Components, Proved, Shares, close, require

_EARLY_PERCENT = {32: 2, 16: 2, 8: 3, 4: 5, 2: 8}
"""The share of δ of the look at so small a part of the rows. The last look has the rest."""
_FEWEST_ROWS = 25


def race(proof: RaceProof, components: Components) -> Sequence[Proved]:
    finish, dropped = proof.finish, proof.dropped()
    aside = finish.prior.n if isinstance(finish.prior, LearntPrior) else 0
    require(
        0 < aside + finish.n == proof.rows <= proof.planned <= proof.available,
        "the rows of its race do not add up",
    )
    left = {each.name for each in finish.candidates}
    require(not left & dropped.keys(), "it has a claim for a candidate that was dropped")
    require(
        len(left) + sum(len(each.names) for each in proof.exits) == finish.candidate_count
        and len(left) + len(dropped) == finish.candidate_count,
        "it does not pay for exactly the candidates that started its race",
    )
    require(
        all(0 < rows < proof.rows for rows in dropped.values()),
        "a candidate was dropped outside its race",
    )
    return components[0]


def early_looks(planned: int) -> dict[int, int]:
    """The percent of δ of each look before the last, by its rows."""
    return {
        -(-planned // part): percent
        for part, percent in _EARLY_PERCENT.items()
        if planned >= _FEWEST_ROWS * part
    }


def check_look(proof: RaceProof, shares: Shares) -> None:
    """A look or a share that followed the results would be another chance to be wrong."""
    percents = early_looks(proof.planned) if proof.staged else {}
    percents[proof.planned] = 100 - sum(percents.values())
    require(proof.rows in percents, "its race stopped where no look was planned")
    whole = shares.total()
    require(
        close(whole - shares.total("looks"), Fraction(whole) * percents[proof.rows] / 100),
        "the look at which its race stopped does not have its fixed share of δ",
    )
