"""Replays claims about a finite set of candidates, from their integer summaries."""

import functools
from collections.abc import Callable, Sequence
from fractions import Fraction

from flint import arb

from riskcert.certificate.proofs.calculation import CalculationProof
from riskcert.certificate.proofs.selection import (
    Candidate,
    Masses,
    Mixture,
    SelectionProof,
    UniformPrior,
    table_predictor,
)
from riskcert.verifier import arithmetic
from riskcert.verifier.bets import betting_upper, log_loss, mean_loss, tiered_upper
from riskcert.verifier.recount import recount_selection
from riskcert.verifier.replay import Replay, Rule, Shares, Statement, require

_OCCAM = ("exact", "chernoff", "tiered-betting")
_FINE_KNOTS, _FINE_ROW_MASS = 65, 2**24


def replay_selection(proof: SelectionProof, shares: Shares) -> Replay:
    require(proof.bound == "betting" or not proof.anytime, "this bound holds at one n only")
    check_prior(proof.prior, proof.candidate_count, proof.candidates)
    for candidate in proof.candidates:
        require(proof.two_sided == (candidate.gains is not None), "the sides do not fit the proof")
        for masses in (candidate.losses, *([] if candidate.gains is None else [candidate.gains])):
            check_masses(masses, proof.n, candidate.name)
            require(proof.bound != "exact" or len(masses) == 2, "the exact bound needs a 0-1 loss")
        if candidate.gains and proof.n:
            crossed = mean_loss(candidate.losses) + mean_loss(candidate.gains) < 1
            require(not crossed, f"the two summaries of {candidate.name!r} contradict each other")
    return Replay(
        tuple(_statement(proof, mixture, shares) for mixture in proof.posteriors),
        recomputed=(
            "each mean loss and KL, from the integer summaries and the prior",
            f"each {proof.bound} bound",
        ),
        statistics=("n and the candidates' integer summaries",),
    )


def check_prior(origin: object, count: int, listed: Sequence[Candidate]) -> None:
    require(len({c.name for c in listed}) == len(listed) <= count, "the candidates do not add up")
    require(sum(Fraction(c.prior) for c in listed) <= 1, "the prior adds up to more than 1")
    if isinstance(origin, UniformPrior):
        require(origin.tried >= count, "fewer candidates were tried than the table holds")
        require(
            all(Fraction(c.prior) * origin.tried <= 1 for c in listed),
            f"a candidate has more than 1/{origin.tried} of a uniform prior",
        )


def check_masses(masses: Masses, n: int, name: str) -> None:
    row_mass = {2: 1, _FINE_KNOTS: _FINE_ROW_MASS}.get(len(masses))
    require(
        row_mass is not None and sum(masses) == n * row_mass,
        f"the summary of {name!r} does not add up to n = {n}",
    )


class _Side:
    """One posterior's view of the losses, or for a lower bound of one minus them."""

    def __init__(self, members: Sequence[Candidate], weights: Sequence[arb], name: str) -> None:
        self.name = name
        self.weights = weights
        self.priors = [member.prior for member in members]
        self.columns = [
            member.losses if name == "upper" else member.gains or () for member in members
        ]

    def mean(self, of_column: Callable[[Masses], arb]) -> arb:
        once = functools.cache(of_column)
        pairs = zip(self.weights, self.columns, strict=True)
        return sum((weight * once(column) for weight, column in pairs), arb(0))

    def log_loss(self, bet: float) -> arb:
        return self.mean(lambda column: log_loss(column, bet))


def _statement(proof: SelectionProof, mixture: Mixture, shares: Shares) -> Statement:
    require(
        0 < len(mixture.members) == len(mixture.weights) == len(set(mixture.members))
        and max(mixture.members) < len(proof.candidates),
        "a posterior does not fit the list of candidates",
    )
    members = [proof.candidates[index] for index in mixture.members]
    total = sum(map(arb, mixture.weights), arb(0))
    weights = [weight / total for weight in mixture.weights]
    kl = None
    if all(member.prior > 0 for member in members):
        terms = (q * (q / member.prior).log() for q, member in zip(weights, members, strict=True))
        kl = sum(terms, arb(0))

    def bound(side: _Side, bet: float | None) -> arb:
        return _upper(proof, side, kl, shares, bet) if kl is not None and proof.n else arb(1)

    above, below = _Side(members, weights, "upper"), _Side(members, weights, "lower")
    return Statement(
        bound=proof.bound,
        n=proof.n,
        empirical_risk=above.mean(mean_loss) if proof.n else arb(1),
        upper=bound(above, mixture.upper_bet),
        lower=1 - bound(below, mixture.lower_bet) if proof.two_sided else None,
        kl=None if proof.bound in _OCCAM and len(members) > 1 else kl,
        table_predictor=table_predictor([member.name for member in members]),
        randomised=len(members) > 1,
        name=members[0].name if len(members) == 1 else None,
    )


def _upper(proof: SelectionProof, side: _Side, kl: arb, shares: Shares, bet: float | None) -> arb:
    n = proof.n
    if proof.bound in _OCCAM:
        return _occam(proof, side, shares[side.name])
    if proof.bound == "betting":
        log_losses = [side.log_loss(bet) for bet in proof.parameters]
        return betting_upper(proof, log_losses, kl - shares[side.name].log())

    upper = upper_from_mean(proof, side.name, side.mean(mean_loss), kl, shares)
    if proof.bound == "coin-betting" and bet is not None:
        exponent = side.log_loss(bet) + arithmetic.kl_budget(kl, n, shares["both"])
        upper = min(upper, arithmetic.at_most_one(-(-exponent).expm1() / bet))
    return upper


def upper_from_mean(
    proof: SelectionProof | CalculationProof, side: str, risk: arb, kl: arb, shares: Shares
) -> arb:
    """The PAC-Bayes bounds that need only the mean loss. Coin-betting's event implies kl's."""
    n = proof.n
    if proof.bound in ("hoeffding", "catoni"):
        formula = arithmetic.hoeffding if proof.bound == "hoeffding" else arithmetic.catoni
        on_grid = (
            formula(risk, kl, n, shares[f"{side}/{index}"], arb(point))
            for index, point in enumerate(proof.parameters)
        )
        return min(on_grid, default=arb(1))

    budget = arithmetic.kl_budget(kl, n, shares["both"])
    if proof.bound == "mcallester":
        return arithmetic.at_most_one(risk + (budget / 2).sqrt())
    if proof.bound == "thiemann" and proof.parameters:
        lam = arb(proof.parameters[0])
        require(lam < 2, "Thiemann's λ must be below 2")
        return arithmetic.at_most_one((risk + budget / lam) / (1 - lam / 2))
    if proof.bound in ("quadratic", "thiemann"):
        return arithmetic.at_most_one(((risk + budget / 2).sqrt() + (budget / 2).sqrt()) ** 2)
    return arithmetic.kl_upper(risk, budget)


def _occam(proof: SelectionProof, side: _Side, delta: arb) -> arb:
    """Each candidate is bounded at δ × its prior mass, and a mixture gets the mean bound."""

    @functools.cache
    def own_bound(column: Masses, prior: float) -> arb:
        if proof.bound == "exact":
            return arithmetic.binomial_upper(column[1], proof.n, delta * prior)
        if proof.bound == "tiered-betting":
            return tiered_upper(proof, column, -(delta * prior).log())
        return arithmetic.kl_upper(mean_loss(column), -(delta * prior).log() / proof.n)

    each = zip(side.weights, side.columns, side.priors, strict=True)
    return arithmetic.at_most_one(sum((q * own_bound(c, p) for q, c, p in each), arb(0)))


RULES = (Rule(SelectionProof, replay_selection, recount_selection),)
