"""The argument for a bagged vote, from the error rates of its voters and pairs out of bag."""

from collections.abc import Mapping

from riskcert.bounds.rounding import share_of
from riskcert.bounds.votes import Moments, best_shift, out_of_bag_upper, vote_bounds
from riskcert.certificate.families import Family
from riskcert.certificate.proofs.votes import OutOfBagMean, OutOfBagProof
from riskcert.certificate.quantities import ERROR_RATE
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.grids import out_of_bag_bets

# Percent of δ. All four bounds on the vote follow from these events, so the least of them is free.
_EVENTS = {"wrong": 40, "right": 15, "both_wrong": 30, "alike": 15}


def argue_out_of_bag(
    rates: Mapping[str, tuple[int, float]], trees: int, vote_error: float, delta: float
) -> Argument:
    """`rates` gives each event's fewest rows and its mean rate, rounded up."""
    shares = {key: share_of(delta, percent, 100) for key, percent in _EVENTS.items()}
    means, uppers = {}, {}
    for key, (n, rate) in rates.items():
        means[key] = OutOfBagMean(n, rate, out_of_bag_bets(n, shares[key]))
        uppers[key] = out_of_bag_upper(rate=rate, n=n, delta=shares[key], bets=means[key].bets)
    moments = Moments.of_uppers(**uppers)
    shift = best_shift(moments)
    certified = vote_bounds(moments, shift)
    observed = Moments.of_uppers(**{key: mean.rate for key, mean in means.items()})
    at_observed_rates = vote_bounds(observed, best_shift(observed))

    proof = OutOfBagProof(
        quantity=ERROR_RATE,
        family=Family("forest", {"trees": trees}),
        **means,
        shift=shift,
        vote_error=vote_error,
        order=tuple(sorted(certified, key=certified.__getitem__)),
    )
    steps = [(at_observed_rates[name], certified[name]) for name in proof.order]
    return Argument.of(proof, shares, (Figures(vote_error, each, 0.0) for each in steps))
