import math
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from scipy import stats
from scipy.special import logsumexp

import riskcert
from riskcert import InputError, VerificationError, bounds
from riskcert.posteriors import tempering
from riskcert.rules import gibbs as rule

X = np.random.default_rng(0).standard_normal(200)
QUICK = {"n": 200, "particles": 40, "moves": 2, "seed": 1}


def cut(h):
    return (h < X) != (X > 0.5)


def test_two_gaussian_classes_are_certified_close_to_the_least_risk():
    rows = np.random.default_rng(1).standard_normal((10, 1000)) + 1.5 / math.sqrt(10)
    w, certificate = riskcert.gibbs(
        lambda w: w @ rows <= 0, n=1000, prior=stats.norm(np.zeros(10)), vectorised=True, seed=0
    )
    risk = stats.norm.cdf(-1.5 * w.sum() / math.sqrt(10 * w @ w))
    assert risk < certificate.upper <= 0.135
    assert certificate.empirical_risk == np.mean(w @ rows <= 0)
    assert certificate.predictor.kind == "fixed"


def test_on_a_finite_set_the_bound_is_that_of_the_exact_gibbs_posterior():
    wrong = np.random.default_rng(2).random((30, 200)) < np.linspace(0.1, 0.5, 30)[:, None]
    options = {"n": 200, "prior": stats.randint(0, 30), "vectorised": True, "seed": 0}
    _, certificate = riskcert.gibbs(wrong.__getitem__, lam=0.8, particles=3000, **options)
    posterior = bounds.gibbs_posterior(risks=wrong.mean(axis=1), n=200, lam=0.8)
    kl = bounds.kl_categorical(posterior=posterior, prior=np.full(30, 1 / 30))
    exact = bounds.catoni(risk=posterior @ wrong.mean(axis=1), kl=kl, n=200, delta=0.05, c=0.8)
    assert certificate.upper == pytest.approx(exact, abs=0.002)
    assert certificate.proofs[0].log_z == pytest.approx(
        logsumexp(-0.8 * wrong.sum(axis=1), b=1 / 30), abs=0.2
    )


def test_each_lambda_that_the_pilot_could_pick_is_paid_for():
    _, certificate = riskcert.gibbs(cut, prior=stats.norm(), attempts=2, **QUICK)
    (proof,) = certificate.proofs
    share, lam = 0.025 / len(proof.parameters), proof.parameters[proof.chosen]
    assert len(proof.parameters) > 3
    assert certificate.upper == pytest.approx(
        math.expm1((proof.log_z + math.log(share)) / 200) / math.expm1(-lam), rel=1e-12
    )


def test_a_grid_that_is_not_paid_for_or_was_moved_does_not_verify(monkeypatch):
    lams, share = rule.temperatures(200, 0.05, None)
    for forged in ((lams[:1], 0.05), (tuple(1.1 * lam for lam in lams), share)):
        monkeypatch.setattr("riskcert.posteriors.gibbs.temperatures", lambda *_, f=forged: f)
        with pytest.raises(VerificationError, match="tuned on the data"):
            riskcert.verify(riskcert.gibbs(cut, prior=stats.norm(), **QUICK)[1])


def test_the_run_shares_no_particle_with_the_pilot_and_follows_the_rows(monkeypatch):
    first, start = [], tempering.Swarm.__init__

    def watched(swarm, *arguments):
        start(swarm, *arguments)
        first.append(set(swarm.points[:, 0]))

    monkeypatch.setattr(tempering.Swarm, "__init__", watched)
    riskcert.gibbs(cut, prior=stats.norm(), **QUICK)
    riskcert.gibbs(lambda h: cut(h + 0.1), prior=stats.norm(), **QUICK)
    pilot, run, same_pilot, other_run = first
    assert pilot == same_pilot
    assert not pilot & run
    assert not run & other_run


def test_the_seed_is_fresh_unless_given_and_a_given_one_is_declared():
    options = QUICK | {"prior": stats.norm(), "seed": None}
    (one, first), (two, _) = (riskcert.gibbs(cut, **options) for _ in range(2))
    again, repeated = riskcert.gibbs(cut, **options | {"seed": first.seeds["run"]})
    assert two != one == again
    assert repeated.upper == first.upper
    assert [each.code for each in repeated.premises][-1] == "own-seed"
    assert "own-seed" not in [each.code for each in first.premises]


def test_a_steady_loss_in_its_own_range_gets_a_far_lower_bound_than_its_mean_alone_gives():
    def losses(h):
        return 10 + np.minimum(1 + np.abs(h - X / 20), 10)

    _, certificate = riskcert.gibbs(losses, prior=stats.norm(), loss_range=(10, 20), **QUICK)
    risk = (certificate.empirical_risk - 10) / 10
    assert 11 < certificate.upper < 10 + 10 * bounds.chernoff_kl(risk=risk, n=200, delta=0.05)
    riskcert.verify(certificate)


def test_the_mixture_is_the_weighted_particles():
    prior = {"cut": stats.norm(), "flip": stats.bernoulli(0.5)}

    def losses(h):
        return cut(h["cut"]) != h["flip"]

    mixture, certificate = riskcert.gibbs(losses, prior=prior, predictor="mixture", **QUICK)
    risks = [losses(each).mean() for each in mixture.hypotheses]
    assert certificate.predictor.kind == "randomised"
    assert certificate.empirical_risk == pytest.approx(mixture.weights @ risks)
    assert mixture.draw()["flip"] == 0
    riskcert.verify(certificate, data=(losses, prior), model=mixture)


ORDERS = np.random.default_rng(3).random((200, 6)).argsort(axis=1)
ORDERS[:150] = np.arange(6)


def misplaced(order):
    return (order != ORDERS).mean(axis=1)


def shuffled(rng):
    return rng.permutation(6).tolist()


def swapped(order, rng):
    i, j = rng.integers(6, size=2)
    order[i], order[j] = order[j], order[i]
    return order


def test_a_proposal_that_changes_its_argument_searches_permutations():
    own = {"proposal": swapped, "symmetric": True, "log_prior": lambda _: 0}
    order, certificate = riskcert.gibbs(misplaced, prior=shuffled, **own, **QUICK)
    assert order == list(range(6))
    assert certificate.empirical_risk == pytest.approx(misplaced(order).mean())
    assert any("as likely to lead" in each.text for each in certificate.assumptions)
    riskcert.verify(certificate, data=(misplaced, shuffled, swapped, own["log_prior"]), model=order)
    with pytest.raises(InputError, match="proposal"):
        riskcert.verify(certificate, data=(misplaced, shuffled), model=order)


def test_verify_runs_the_sampler_again(tmp_path):
    drawn, certificate = riskcert.gibbs(cut, prior=stats.norm(), **QUICK | {"seed": None})
    certificate.save(path := tmp_path / "draw.json")
    data = cut, stats.norm()
    assert "from its seed" in riskcert.verify(path, data=data, model=drawn).recomputed[-1]
    (proof,) = certificate.proofs
    flattered = rule.argue_gibbs(replace(proof, log_z=proof.log_z + 1), certificate.ledger[0].delta)
    forged = replace(
        certificate,
        proofs=(flattered.proof,),
        claims=flattered.claims,
        upper=flattered.claims[0].upper,
    )
    riskcert.verify(forged)
    for wrong, arguments, message in (
        (forged, {}, "log_z"),
        (certificate, {"model": drawn + 1e-3}, "another model"),
        (certificate, {"data": (lambda h: cut(h + 0.1), stats.norm())}, "data's hash"),
        (certificate, {"data": (cut, stats.norm(0, 2))}, "hash"),
    ):
        with pytest.raises(VerificationError, match=message):
            riskcert.verify(wrong, **{"data": data, "model": drawn} | arguments)


@pytest.mark.parametrize(
    ("losses", "prior", "n", "vacuous"),
    [
        (lambda _: np.ones(200), stats.norm(), 200, True),
        (lambda _: np.zeros(200), stats.norm(), 200, False),
        (lambda h: [h > 0], stats.norm(), 1, True),
        (lambda h: cut(h + 0.5), stats.gamma(0.001), 200, False),
        (lambda h: cut(h / 1e300), stats.norm(0, 1e300), 200, False),
        (lambda h: cut(h[0]), stats.norm(np.zeros(300)), 200, False),
        (cut, stats.Uniform(a=-3, b=3), 200, False),
    ],
)
def test_edge_cases_give_a_certificate_that_verifies(losses, prior, n, vacuous):
    _, certificate = riskcert.gibbs(losses, prior=prior, **QUICK | {"n": n})
    assert riskcert.verify(certificate).certificate.claims[0].vacuous == vacuous


def test_the_loss_never_sees_a_hypothesis_outside_the_priors_support():
    seen = []
    riskcert.gibbs(lambda h: seen.append(h) or cut(h), prior=stats.uniform(0.5, 1), **QUICK)
    assert 0.5 <= min(seen) < 0.501


NOISE = np.random.default_rng(4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"losses": lambda h: np.where(cut(h), np.nan, 0)}, "NaN"),
        ({"losses": lambda h: 2.0 * cut(h)}, "outside the declared range"),
        ({"losses": lambda h: cut(h).mean()}, "shape"),
        ({"losses": lambda h: cut(h + NOISE.normal())}, "different losses in two calls"),
        ({"lam": 0}, "λ is 0"),
        ({"lam": math.nan}, "λ is nan"),
        ({"particles": 1}, "at least 2"),
        ({"moves": 1.5}, "whole number"),
        ({"predictor": "best"}, "mixture"),
        ({"seed": -1}, "seed"),
        ({"symmetric": True}, "Give a function"),
        ({"proposal": lambda h, rng: h + rng.normal()}, "symmetric=True"),
        ({"proposal": lambda h, rng: (h + rng.normal(), math.nan)}, "log ratio is nan"),
        ({"proposal": lambda h, rng: h + NOISE.normal(), "symmetric": True}, "generator"),
        ({"proposal": swapped, "log_prior": len}, "density of its own"),
        ({"proposal": swapped, "prior": shuffled}, "Give log_prior"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        riskcert.gibbs(**{"losses": cut, "prior": stats.norm(), **QUICK, **options})


def test_it_runs_and_is_verified_with_neither_torch_nor_scikit_learn():
    script = """
import sys, riskcert, scipy.stats
data = (lambda h: [h > 0] * 50), scipy.stats.norm()
drawn, certificate = riskcert.gibbs(data[0], n=50, prior=data[1], particles=20, moves=1)
riskcert.verify(certificate, data=data, model=drawn)
print(certificate.bound, *sys.modules.keys() & {"torch", "sklearn"})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "gibbs\n"
