"""Paired sampling, where the posterior's risk on the rows is known exactly."""

import math

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from scipy import optimize, special, stats
from torch import nn

import riskcert
from riskcert import VerificationError, bounds
from riskcert.bounds.rounding import share_of
from riskcert.certificate.families import SUPPLIED, Family
from riskcert.certificate.premises import premise
from riskcert.evidence.differences import PairedLosses
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.grids import posterior_bets
from riskcert.rules.posterior import argue_posterior
from riskcert.rules.sampling import estimated_risk, pairings, risk_upper
from riskcert.torch import Loss, certify, certify_draw
from riskcert.torch.data.identity import RowIds
from riskcert.torch.model.gaussian import Stream
from riskcert.torch.sampling import estimates
from riskcert.torch.sampling.bound_rows import Intake
from tests.torch.zoo import halves, mlp, model_of, wrapped

FORWARDS = {
    "head": lambda self, x: self.fc(x[:, :1] * 0 + 1),
    "watched": lambda self, x: self.fc(x[:, :1] * 0 + 1) + x,
    "blocks": lambda self, x: self.fc.weight[0] + x,
}


def threshold(path):
    """A row's score is x + w, with w standard normal. So it is wrong with probability Φ(−x)."""
    layer = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(layer.weight)
    # Sorted, in batches of 40 and 5: the short last batch holds all the rows that are often wrong.
    margins = torch.cat([torch.linspace(4, 2, 40), torch.linspace(0.3, 0.1, 5)])
    added = path != "head"
    loss = Loss(lambda out, x: out[:, 0] + (0 if added else x) < 0, loss_range=(0, 1))
    posterior = wrapped(model_of(FORWARDS[path], fc=layer), sigma=1)
    return posterior, (margins[:, None], margins), loss, stats.norm.cdf(-margins.cpu()).mean()


def part(certificate, name):
    return next(each.value for each in certificate.claims[0].parts if each.name == name)


def allowances(path, trials, draws, delta):
    posterior, rows, loss, truth = threshold(path)
    network, weights = posterior._network, posterior._frozen()
    sample = Intake(RowIds(), batch_size=40).of(network, rows)
    plan = estimates.planned(network, weights, sample.probe(network), sample, loss, None)
    assert (plan.head, plan.watched) == (path == "head", path != "blocks")
    found = []
    for key in range(trials):
        pairing = estimates._Pairing(network, [weights], plan, loss, lambda each: [each], key)
        (record,) = pairings(pairing.over(sample, draws), delta)
        found.append((estimated_risk(record), risk_upper(0, sample.n, record, delta), record))
    return truth, found


def covers(uppers, truth, delta):
    failures = sum(upper < truth for upper in uppers)
    return stats.binom.sf(failures - 1, len(uppers), delta) > 1e-4


@pytest.mark.parametrize(("path", "draws"), [("head", 400), ("watched", 400), ("blocks", 15)])
def test_the_estimate_is_unbiased_and_its_allowance_covers_the_gibbs_risk(path, draws):
    truth, found = allowances(path, 40, draws, 0.1)
    means, uppers, records = zip(*found, strict=True)
    assert {record.draws for record in records} == {draws}
    assert stats.ttest_1samp(means, truth).pvalue > 1e-4
    assert covers(uppers, truth, 0.1)
    # The control: no allowance.
    assert not covers(means, truth, 0.1)


def test_a_sampler_that_favours_some_rows_is_caught(monkeypatch):
    class FirstBatchOnly(np.random.Generator):
        def multinomial(self, draws, chances):
            return [draws, 0]

    monkeypatch.setattr(np.random, "Generator", FirstBatchOnly)
    truth, found = allowances("head", 20, 400, 0.1)
    assert not covers([upper for _, upper, _ in found], truth, 0.1)


def test_the_allowance_is_gaffkes_bound_on_the_differences():
    posterior, rows = wrapped(mlp(), sigma=0.3), halves(300)
    certificate = certify(posterior, rows, draws=700, c=0.4)
    pairing, delta = certificate.proofs[0].pairing, {e.key: e.delta for e in certificate.ledger}
    inputs, labels = rows.tensors
    errors = (posterior._network.module(inputs).argmax(1) != labels).sum().item()
    assert (pairing.reference, pairing.draws) == (pytest.approx(errors / 300), 700)
    values = np.repeat(np.array(pairing.changes.knots) / 2**30, pairing.changes.counts)
    risk = errors / 300 + 2 * bounds.gaffke(losses=values, delta=delta["sampling"]) - 1
    expected = bounds.catoni(risk=risk, kl=0, n=300, delta=delta["theorem"], c=0.4)
    assert certificate.upper == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("sigma", [0.003, 0.05, 1])
def test_the_pilot_reaches_the_term_of_plain_draws_and_its_own_draws_do_not_count(
    sigma, monkeypatch
):
    on, asked = estimates._Pairing.on, {}

    def noting(pairing, index, batch, draws, against):
        asked[pairing.key] = asked.get(pairing.key, 0) + draws
        return on(pairing, index, batch, draws, against)

    monkeypatch.setattr(estimates._Pairing, "on", noting)
    monkeypatch.setattr("secrets.randbits", lambda _: 1)
    certificate = certify(wrapped(mlp(), sigma), halves(3000))
    _, counted = asked.values()
    assert certificate.proofs[0].pairing.draws == counted
    risk, delta = certificate.empirical_risk, 0.0045
    plain = bounds.kl_inverse_upper(risk, -math.log(delta) / 150_000) - risk
    assert 0.3 * plain < part(certificate, "sampling") < 1.1 * plain
    assert counted < 150_000 * {0.003: 0.05, 0.05: 0.5, 1: 2.001}[sigma]


def test_few_draws_are_never_worse_than_one_for_each_row_where_those_are_cheap():
    certificate = certify(wrapped(mlp(), 0.01), halves(3000), draws=1)
    risk = certificate.empirical_risk
    one_pass = bounds.kl_inverse_upper(risk, -math.log(0.0045) / 3000) - risk
    assert part(certificate, "sampling") < 1.3 * one_pass


@pytest.mark.parametrize(
    "forge",
    [
        lambda p: replace(p, reference=p.reference + 1e-6),
        lambda p: replace(p, changes=replace(p.changes, total=p.changes.total + 2**30)),
        lambda p: replace(p, changes=replace(p.changes, knots=(), counts=(), total=0)),
        lambda p: replace(p, changes=replace(p.changes, hint=replace(p.changes.hint, point=0.5))),
    ],
)
def test_draws_that_do_not_prove_the_allowance_are_refused(forge):
    certificate = certify(wrapped(mlp(), 0.3), halves(300), draws=700)
    proof = riskcert.verify(certificate).certificate.proofs[0]
    forged = replace(certificate, proofs=(replace(proof, pairing=forge(proof.pairing)),))
    with pytest.raises(VerificationError):
        riskcert.verify(forged)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"risk": 0.0}, "no sampling error is paid for"),
        ({"risk": 0.0, "family": Family("own")}, "no sampling error is paid for"),
        ({"single_draw": True}, "counted, not sampled"),
        ({"c": 2.0}, "contradicts the assumption"),
        ({"c": None}, "contradicts the assumption"),
    ],
)
def test_right_arithmetic_on_the_wrong_evidence_is_refused(changes, message):
    def issued(**changes):
        drawn = PairedLosses.of(np.zeros((50, 1), np.int64), [np.zeros((99, 1), np.int64)], 1)
        given = {"risk": drawn, "family": Family("random-network"), "c": 1.0} | changes
        argument = argue_posterior(divergence=1.0, n=50, delta=share_of(0.05, 9, 10), **given)
        if isinstance(given["risk"], PairedLosses) and given["family"].code == "random-network":
            argument = argument.forfeiting("restart", share_of(0.05, 1, 10))
        return issue([argument], Budget(0.05), premises=[premise("c-first", c=1.0)])

    riskcert.verify(issued())
    with pytest.raises(VerificationError, match=message):
        riskcert.verify(issued(**changes))


@pytest.mark.parametrize("use", [certify, lambda *given: certify_draw(*given)[1]])
def test_draws_are_keyed_by_the_seed_the_rows_and_the_posterior(use, monkeypatch):
    seeds, start = [], Stream.__init__
    monkeypatch.setattr(Stream, "__init__", lambda s, *key: seeds.append(key[0]) or start(s, *key))

    def keys(seed, rows, shift):
        monkeypatch.setattr("secrets.randbits", lambda _: seed)
        posterior = wrapped(model)
        posterior._shifts[-1].data[0] = shift
        seeds.clear()
        assert list(use(posterior, rows).seeds.values()) == [seed]
        return set(seeds) - {0}

    model, rows = mlp(), halves(20)
    usual = keys(5, rows, 0)
    assert usual == keys(5, rows, 0) != set()
    for other in (keys(6, rows, 0), keys(5, halves(20), 0), keys(5, rows, 1e-6)):
        assert usual.isdisjoint(other)


@pytest.mark.parametrize("n", [1, 30, 1000, 60_000])
@pytest.mark.parametrize(("risk", "kl"), [(0, 0), (0.1, 1), (0.02, 40), (0.3, 3000), (1, 0)])
def test_the_bets_give_the_root_of_their_wealth_and_verify(n, risk, kl):
    given = {"risk": risk, "divergence": kl, "n": n, "delta": 0.05, "family": SUPPLIED}
    argument = argue_posterior(**given, without_c="betting")
    upper = riskcert.verify(issue([argument], Budget(0.05))).certificate.upper
    bets = np.array(posterior_bets(n))

    def excess(mean):
        wealth = special.logsumexp(n * (risk * np.log1p(-bets) - np.log1p(-bets * mean)))
        return wealth - math.log(len(bets)) - kl + math.log(0.05)

    assert upper == pytest.approx(optimize.brentq(excess, 0, 1) if excess(1) > 0 else 1, abs=1e-9)
    if n >= 1000:
        gap = argue_posterior(**given).claims[0].upper - risk
        assert upper - risk <= gap * (0.9 if kl <= 1 else 1.005)
