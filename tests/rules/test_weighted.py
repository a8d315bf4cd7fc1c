"""The bounds for rows with weights, against exact tails in rationals."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import msgspec
import numpy as np
import pytest

from riskcert.certificate.quantities import Mean, Weighing
from riskcert.certificate.records import Scale
from riskcert.errors import RiskcertError
from riskcert.evidence.blocks import Weights, to_block
from riskcert.evidence.summary import summarise
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior
from riskcert.verifier.verification import verify


def summary_of(losses, weights, greatest):
    """Without a greatest weight, they are ratios."""
    block = to_block(np.array(losses, dtype=float).reshape(len(losses), -1), Scale())
    column = np.array(weights, dtype=float)[:, None]
    own = Weights.of(column[:, 0], greatest) if greatest else Weights(column, column, True)
    names = tuple(map(str, range(block.upper.shape[1])))
    return summarise(names, replace(block, weights=own), whole_counts=True)


def argued(summary, greatest, delta=0.05, **how):
    mean = Mean(weighing=Weighing("w", greatest) if greatest else Weighing(ratios=("w",)))
    event = Event(summary, Prior.uniform(len(summary.names)), delta, mean, **how)
    return event.argue([Choice.on(at) for at in event.leaders(3)])


def upper(losses, weights, greatest, delta=0.05):
    return argued(summary_of(losses, weights, greatest), greatest, delta).claims[0].upper


def tail(leads):
    """P(Σ lead × exponential > 0), for distinct leads."""
    return sum(
        lead ** (len(leads) - 1) / math.prod(lead - other for other in leads if other != lead)
        for lead in leads
        if lead > 0
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_weighted_bound_is_the_exact_one_from_the_safe_side(seed):
    rng = np.random.default_rng(seed)
    losses, weights = rng.beta(1, 3, n := rng.integers(3, 40)), rng.uniform(0, 7, n)

    def tail_at(u):
        pairs = zip(map(Fraction, [*weights, 7]), map(Fraction, [*losses, 1]), strict=True)
        return tail([weight * (loss - Fraction(u)) for weight, loss in pairs])

    found = upper(losses, weights, 7)
    assert tail_at(found) <= Fraction(1, 20) < tail_at(found - 0.0015)


@pytest.mark.parametrize("seed", range(4))
def test_the_logged_bound_is_the_exact_one_from_the_safe_side(seed):
    rng = np.random.default_rng(seed)
    losses, ratios = rng.random(25), rng.lognormal(-0.5, 1, 25)

    def tail_at(u):
        gains = [Fraction(w) * (1 - Fraction(x)) for w, x in zip(ratios, losses, strict=True)]
        return tail([1 - Fraction(u) - gain for gain in (*gains, 0)])

    found = upper(losses, ratios, None)
    assert tail_at(found) <= Fraction(1, 20) < tail_at(found - 0.01)


@pytest.mark.parametrize("kind", ["0-1", "graded"])
def test_equal_weights_give_the_plain_bound(kind):
    losses = np.random.default_rng(1).random((3000, 4)) ** 2
    losses = losses.round() if kind == "0-1" else losses
    plain = summarise(tuple("0123"), to_block(losses, Scale()), whole_counts=True)
    event = Event(plain, Prior.uniform(4), 0.05, Mean(), two_sided=True)
    due = event.argue([Choice.on(at) for at in event.leaders(3)])
    assert argued(summary_of(losses, [0.3] * 3000, 0.3), 0.3, two_sided=True).figures == due.figures


def test_every_sample_of_a_small_law_fails_at_most_delta():
    kinds, n, delta = [(1, 0.0), (1, 1.0), (5, 0.0), (5, 1.0)], 6, 0.2
    samples = list(itertools.combinations_with_replacement(range(4), n))
    counts = np.array([np.bincount(each, minlength=4) for each in samples])
    rows = [np.array([kinds[at] for at in each]).T for each in samples]
    bounds = np.array([upper(losses, weights, 5, delta) for weights, losses in rows])
    ways = np.array([math.factorial(n) / math.prod(map(math.factorial, each)) for each in counts])
    laws = np.random.default_rng(0).dirichlet([0.4] * 4, 4000)
    risks = laws @ [0, 1, 0, 5] / (laws @ [1, 1, 5, 5])
    chances = ways * (laws[:, None, :] ** counts).prod(axis=2)
    assert 0.9 * delta < (chances * (bounds < risks[:, None])).sum(axis=1).max() <= delta


@pytest.mark.parametrize("greatest", [50, None])
def test_blocks_add_up_in_any_order_and_verify(greatest, monkeypatch):
    monkeypatch.setattr("riskcert.evidence.weighting._MOST_WAITING", 4000)
    rng = np.random.default_rng(2)
    losses, weights = rng.random((6000, 3)), rng.exponential(1, 6000)
    whole = argued(summary_of(losses, weights, greatest), greatest, two_sided=True)
    first, *parts = (
        summary_of(losses[rows], weights[rows], greatest)
        for rows in np.array_split(rng.permutation(6000), 30)
    )
    halves = sum(parts[:14], first), sum(parts[15:], parts[14])
    assert argued(halves[0] + halves[1], greatest, two_sided=True) == whole
    assert whole.proof.effective(0) == pytest.approx(
        weights.sum() ** 2 / (weights @ weights), abs=1
    )
    verify(issue([whole], Budget(0.05)))


@pytest.mark.parametrize(
    ("losses", "weights"), [([0, 0], [0, 0]), ([1] * 5, [2] * 5), ([0.5], [1e-9]), ([1, 0], [1, 0])]
)
@pytest.mark.parametrize("greatest", [2, None])
def test_samples_that_show_nothing_are_vacuous(losses, weights, greatest):
    argument = argued(summary_of(losses, weights, greatest), greatest)
    assert argument.claims[0].upper > 0.9999
    verify(issue([argument], Budget(0.05)))


def test_a_bound_above_its_fill_proves_nothing():
    summary = summary_of([0, 1, 0, 0] * 50, [1, 1, 4, 1] * 50, 4)
    argument = argued(summary, 4)
    (candidate,) = argument.proof.candidates
    plain, weighed = summary.losses.plain(0, 1024, 2**30 // 7)
    event = Event(
        summarise(
            ("0",),
            to_block(np.repeat(plain.knots, plain.counts)[:, None] / 2**30, Scale()),
            whole_counts=True,
        ),
        Prior.uniform(1),
        0.05,
        Mean(),
    )
    low = event.argue([Choice.on(0)])
    hint = low.proof.candidates[0].losses.hint
    forged = type(candidate.losses)(*plain, hint, hint, weighed)
    proof = msgspec.structs.replace(
        argument.proof, candidates=(msgspec.structs.replace(candidate, losses=forged),)
    )
    figures = replace(argument.figures[0], steps=(low.figures[0].upper + 1e-3,) * 2)
    assert figures.upper < argument.figures[0].upper
    with pytest.raises(RiskcertError, match="upper bound"):
        verify(issue([type(argument).of(proof, argument.shares, [figures])], Budget(0.05)))


def test_a_weighted_mean_needs_its_weights():
    plain = summarise(("0",), to_block(np.zeros((5, 1)), Scale()), whole_counts=True)
    with pytest.raises(RiskcertError, match="has no weights"):
        argued(plain, 3)
