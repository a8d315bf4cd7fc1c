"""What a race certifies, held against SciPy and against scoring everything."""

import json
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import beta

import riskcert
from riskcert import InputError, VerificationError
from riskcert.racing import heats
from riskcert.racing.state import Race
from riskcert.report import render
from tests.racing.fields import Lookup, scores


def exact(errors, delta):
    return beta.isf(delta, errors.sum() + 1, len(errors) - errors.sum())


def order_of(table, seed):
    with Race([0], range(len(table)), seed=seed) as race:
        return race.order


def test_the_winner_pays_for_everyone_who_started():
    scorer = Lookup(scores())
    found = riskcert.race(*scorer.field, learn_prior=0, seed=3)
    assert [claim.predictor.name for claim in found.claims] == ["0"]
    assert found.upper == pytest.approx(exact(1 - scorer.table[:, 0], 0.05 / 5))
    assert len(scorer.calls) == len({*scorer.calls}) < 0.35 * scorer.table.size
    assert found.proofs[0].share_scored() == len(scorer.calls) / scorer.table.size
    made = Counter(str(candidate) for candidate, _ in scorer.calls)
    assert made == {"0": 600, **found.proofs[0].dropped()}


def test_a_learnt_prior_uses_the_first_rows_and_the_bound_the_others():
    table = scores(rates=(0.8, 0.79, 0.78, 0.77))
    found = riskcert.race(*Lookup(table).field, seed=5)
    finish = found.proofs[0].finish
    first, rest = np.split(1 - table[order_of(table, 5)], [finish.prior.n])
    for name, rows in found.proofs[0].dropped().items():
        first[rows:, int(name)] = 1
    errors = first.sum(axis=0)
    least, winner = errors.min(), int(found.predictor.name)
    prior = np.exp(-3 * (errors - least) / np.sqrt(least * (1 - least / len(first)) + 1))
    assert 80 < len(first) < 160
    assert found.upper == pytest.approx(exact(rest[:, winner], 0.05 * prior[winner] / prior.sum()))


@pytest.mark.parametrize(("n", "count", "tried"), [(600, 3, None), (99, 5, None), (600, 5, 9)])
def test_no_prior_is_learnt_for_few_rows_few_candidates_or_a_shortlist(n, count, tried):
    found = riskcert.replay_race(scores=scores(n)[:, :count], tried=tried, seed=0)
    assert (found.n, found.proofs[0].finish.prior.tried) == (n, tried or count)


def test_a_baseline_and_those_required_run_to_the_end():
    table = scores()
    found = riskcert.replay_race(scores=table, baseline=4, require=[3], learn_prior=0, seed=1)
    whole = riskcert.compare(scores=table, baseline=4).claims
    assert found.proofs[0].dropped().keys() == {"1", "2"}
    assert [c.upper for c in found.claims] == pytest.approx([whole[0].upper, whole[3].upper])


def test_an_early_look_has_its_own_share_and_half_of_that_for_a_claim_that_meets():
    table = scores(3200, [0.95])
    found = riskcert.race(*Lookup(table).field, min_score=0.5, seed=2)
    errors = 1 - table[order_of(table, 2)[:100], 0]
    assert (found.n, found.gate.verdict) == (100, "met")
    assert found.upper == pytest.approx(exact(errors, 0.05 * 0.02 / 2))
    riskcert.verify(found)


@pytest.mark.parametrize(
    ("rate", "block_on", "verdict", "most"),
    [
        (0.3, None, "missed", 100),
        (0.75, None, "undecided", 800),
        (0.75, "regression", "missed", 3200),
    ],
)
def test_a_gate_that_cannot_be_met_is_missed_or_given_up(rate, block_on, verdict, most):
    table = scores(3200, [rate])
    found = riskcert.replay_race(scores=table, min_score=0.8, block_on=block_on, seed=0)
    assert (found.gate.verdict, found.gate.blocks) == (verdict, True)
    assert found.n <= most
    riskcert.verify(found, data=table)


@pytest.mark.parametrize("budget", [200, 777, 5000])
@pytest.mark.parametrize("options", [{}, {"baseline": 0}, {"runs": 2}, {"min_score": 0.49}])
def test_a_budget_holds_among_equals_and_fixes_n_whatever_the_results(budget, options):
    planned = set()
    for table in (np.ones((2000, 10)), scores(2000, [0.5] * 10)):
        scorer = Lookup(table)
        planned.add(riskcert.race(*scorer.field, max_calls=budget, **options).proofs[0].planned)
        assert len(scorer.calls) <= budget
    assert len(planned) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_calls": 12}, "too small"),
        ({"max_calls": 900, "cluster": lambda at: at // 7}, "unequal sizes"),
        ({"baseline": "nobody"}, "nobody"),
        ({"repeats": 3}, "runs="),
        ({"direction": "losses", "min_score": 0.5}, "max_risk"),
        ({"delta": 2}, "delta"),
        ({"tried": 2}, "tried"),
    ],
)
def test_bad_options_are_refused_before_any_call(options, cause):
    with pytest.raises(InputError, match=cause):
        riskcert.race(*Lookup(scores(), lasting=0).field, **options)


@pytest.mark.parametrize(
    ("looks", "failure"),
    [(((32, 50),), "fixed share"), (((20, 2),), "no look was planned")],
)
def test_the_verifier_catches_an_issuer_with_other_looks(monkeypatch, looks, failure):
    monkeypatch.setattr(heats, "_EARLY_LOOKS", looks)
    with pytest.raises(VerificationError, match=failure):
        riskcert.verify(riskcert.replay_race(scores=scores(3200, [0.95]), min_score=0.5))


def test_the_verifier_catches_a_race_that_forgets_the_dropped():
    found = riskcert.replay_race(scores=scores(), learn_prior=0, seed=0)
    alone = riskcert.certify(scores=scores()[:, 0]).proofs[0]
    with pytest.raises(VerificationError, match="does not pay for exactly"):
        riskcert.verify(replace(found, proofs=(replace(found.proofs[0], finish=alone),)))


def test_a_replay_is_the_race_that_a_scorer_gives_and_is_checked_against_its_table():
    table = scores() * np.random.default_rng(1).random((600, 1))
    replayed = riskcert.replay_race(scores=table, seed=8)
    assert replayed.claims == riskcert.race(*Lookup(table).field, seed=8).claims
    riskcert.verify(replayed, data=table)
    with pytest.raises(VerificationError):
        riskcert.verify(replayed, data=table[::-1])


def test_each_race_has_a_fresh_shuffle_on_record():
    first, second = (riskcert.replay_race(scores=scores()) for _ in range(2))
    assert first.seeds != second.seeds
    again = riskcert.replay_race(
        scores=scores(), seed=json.loads(first.to_json())["seeds"]["shuffle"]
    )
    assert again.claims == first.claims


def test_the_report_plots_the_race_and_says_what_is_not_claimed():
    page = render(riskcert.replay_race(scores=scores(rates=np.linspace(0.9, 0.3, 20))), "html")
    assert "nor that the winner is the best" in page
    assert "8 more, on average" in page
