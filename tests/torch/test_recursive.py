"""Recursive PAC-Bayes: its arithmetic, its verifier, and which rows each stage may see."""

import itertools
import math
from fractions import Fraction

import pytest
import torch
from msgspec.structs import replace
from scipy import optimize, special
from torch import nn

import riskcert
from riskcert import VerificationError, bounds
from riskcert.bounds.recursive import split_kl
from riskcert.certificate.proofs.posterior import Sampling
from riskcert.certificate.proofs.recursive import Stage
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.recursive import argue_recursive
from riskcert.torch import fit_recursive, stages
from riskcert.torch.arguments import RANDOM_NETWORK
from tests.torch.zoo import halves, mlp

SAMPLING = Sampling(passes=3, block=2)
STAGES = (
    Stage(n=8000, kl=300, means=(0.3,), gamma=0, sampling=SAMPLING),
    Stage(n=6000, kl=40, means=(0.85, 0.2, 0.04), gamma=0.5, sampling=SAMPLING),
    Stage(n=4000, kl=2, means=(0.95, 0.17, 0.01), gamma=0.3, sampling=SAMPLING),
)


def certificate_of(chain=STAGES, free_gamma=False):
    argument = argue_recursive(chain, 0.05, RANDOM_NETWORK, free_gamma=free_gamma)
    return issue([argument], Budget(0.05))


@pytest.mark.parametrize("gamma", [Fraction(0), Fraction(3, 10), Fraction(1)])
def test_the_indicators_add_up_to_the_excess_loss(gamma):
    for loss, earlier in itertools.product((0, 1), repeat=2):
        grid = stages.GRID_STEPS
        shares = [each / grid for each in stages._indicators(loss * grid, earlier * grid)]
        assert split_kl([-gamma, 0, 1 - gamma, 1], shares) == loss - gamma * earlier


def test_the_bound_is_the_published_recursion():
    def inverse(q, c):
        return optimize.brentq(
            lambda p: special.rel_entr(q, p) + special.rel_entr(1 - q, 1 - p) - c, q, 1 - 1e-12
        )

    def upper(stage, mean):
        share = 0.05 / 3 / len(stage.means)
        sampled = inverse(mean, math.log(10 / share) / (stage.n * 1.5))
        return inverse(sampled, (stage.kl + math.log(bounds.xi(stage.n) / (0.8 * share))) / stage.n)

    expected = upper(STAGES[0], 0.3)
    for stage in STAGES[1:]:
        (u1, u2, u3), g = (upper(stage, mean) for mean in stage.means), stage.gamma
        expected = -g + g * u1 + (1 - g) * u2 + g * u3 + g * expected
    assert certificate_of().upper == pytest.approx(expected, abs=1e-9)
    assert certificate_of(free_gamma=True).upper < expected


@pytest.mark.parametrize("free_gamma", [False, True])
@pytest.mark.parametrize("means", [(0, 0, 0), (1, 0, 0), (1, 1, 1), (1, 1, 0), (0.9, 0.2, 0.1)])
def test_a_genuine_certificate_verifies_at_the_edges(means, free_gamma):
    for chain in ((*STAGES[:2], replace(STAGES[2], means=means)), STAGES[:1]):
        certificate = certificate_of(chain, free_gamma)
        riskcert.verify(certificate)
        assert 0 <= certificate.upper <= 1


def with_stage(index, **changes):
    def forge(certificate):
        chain = list(STAGES)
        chain[index] = replace(chain[index], **changes)
        return replace(certificate, proofs=(replace(certificate.proofs[0], stages=tuple(chain)),))

    return forge


def lowered(certificate):
    upper = certificate.upper - 1e-10
    return replace(certificate, upper=upper, claims=(replace(certificate.claims[0], upper=upper),))


@pytest.mark.parametrize(
    "forge",
    [
        lowered,
        with_stage(0, kl=301),
        with_stage(0, gamma=0.5),
        with_stage(1, n=8000),
        with_stage(1, means=(0.2,)),
        with_stage(1, means=(0.1, 0.2, 0.04)),
        with_stage(1, sampling=Sampling(passes=3, block=3)),
        lambda certificate: replace(certificate, ledger=certificate.ledger[:-1]),
    ],
)
def test_evidence_that_does_not_prove_the_bound_is_refused(forge):
    with pytest.raises(VerificationError):
        riskcert.verify(forge(certificate_of()))


def test_no_stage_is_scored_on_rows_that_its_prior_saw(monkeypatch):
    trained, scored = [], []
    run, estimate = stages.Trainer.run, stages.estimate

    def noting_run(trainer, rows, progress):
        trained.append({int(index) for index, _ in rows.dataset})
        return run(trainer, rows, progress)

    def noting_estimate(network, posteriors, sample, *rest):
        scored.append({int(index) for index, _ in sample.rows.dataset})
        return estimate(network, posteriors, sample, *rest)

    monkeypatch.setattr(stages.Trainer, "run", noting_run)
    monkeypatch.setattr(stages, "estimate", noting_estimate)
    rows = torch.arange(200), torch.randint(2, (200,))
    options = {"prior_data": "none", "sigma": 3, "stages": 4, "gamma": 0.5, "epochs": 2}
    _, certificate = fit_recursive(nn.Embedding(200, 2), rows, 1e-3, draws=1000, **options)
    for stage, rows in enumerate(scored):
        assert rows == set(range(200)).difference(*trained[:stage])
    assert [stage.n for stage in certificate.proofs[0].stages] == [len(rows) for rows in scored]
    assert certificate.upper >= 0.5


def test_stages_give_a_useful_bound_above_the_true_risk():
    posterior, certificate = fit_recursive(
        mlp(), halves(800), prior_data="none", sigma=0.3, stages=2, epochs=1, draws=10_000
    )
    riskcert.verify(certificate)
    inputs, labels = halves(20_000).tensors
    assert (posterior(inputs).argmax(1) != labels).float().mean() < certificate.upper < 0.25
