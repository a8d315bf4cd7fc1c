import itertools
import json
from fractions import Fraction
from math import comb, log

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from scipy.stats import binomtest

import riskcert
from riskcert import bounds
from riskcert.bounds.signs import sign_test
from riskcert.evidence.table import LocalRows
from riskcert.rules import ranks


def ranges(certificate):
    return {claim.predictor.name: (claim.lower, claim.upper) for claim in certificate.claims}


def slow_ranges(losses, delta):
    """Holm's steps one pair at a time, with the public bound on unrounded differences."""
    count, shown = losses.shape[1], set()
    worst, best = np.nan_to_num(losses, nan=1), np.nan_to_num(losses, nan=0)
    pairs = list(itertools.permutations(range(count), 2))
    while True:
        level = delta / (len(pairs) - len(shown))
        halves = np.column_stack([(1 + worst[:, i] - best[:, j]) / 2 for i, j in pairs])
        uppers = bounds.gaffke(losses=halves, delta=level)
        found = shown | {pair for pair, upper in zip(pairs, uppers, strict=True) if upper < 0.5}
        found |= {(a, d) for a, b in found for c, d in found if b == c}
        if found == shown:
            break
        shown = found
    return {
        str(at): (1 + sum(j == at for _, j in shown), count - sum(i == at for i, _ in shown))
        for at in range(count)
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["0-1", "gaps", "grades"])
def test_ranks_are_those_of_a_slow_version(kind, seed):
    rng, steps = np.random.default_rng(seed), 4 if kind == "grades" else 1
    losses = rng.binomial(steps, np.linspace(0.15, 0.7, 7), (160, 7)) / steps
    if kind == "gaps":
        losses[rng.random(losses.shape) < 0.02] = np.nan
    certificate = riskcert.rank(losses, missing="worst")
    assert ranges(certificate) == slow_ranges(losses, 0.05)
    assert 7 < sum(high - low + 1 for low, high in ranges(certificate).values()) < 49
    riskcert.verify(certificate, data=losses)


@pytest.mark.parametrize("level", [0.4, 0.05, 1e-6, 1e-30])
def test_the_sign_test_is_the_exact_one(level):
    pairs = [(wins, losses) for wins in range(1, 170) for losses in range(0, wins, 3)]
    exact = [
        Fraction(sum(comb(w + lost, k) for k in range(lost + 1)), 2 ** (w + lost)) <= level
        for w, lost in pairs
    ]
    assert sign_test(*np.array(pairs, float).T, -log(level)).tolist() == exact


def failures(samples):
    rng = np.random.default_rng(0)
    tables = (rng.random((120, 6)) < 0.4 for _ in range(samples))
    wrong = sum(set(ranges(riskcert.rank(table, 0.2)).values()) != {(1, 6)} for table in tables)
    return binomtest(wrong, samples).proportion_ci(0.999).low


def test_equal_candidates_are_seldom_ordered_unless_the_pairs_go_unpaid(monkeypatch):
    assert failures(300) <= 0.2
    monkeypatch.setattr(ranks, "priced_budget", lambda kl, n, delta: -log(delta))
    assert failures(60) > 0.2


def test_the_verifier_refuses_wins_that_were_not_paid_for(monkeypatch):
    monkeypatch.setattr(ranks, "priced_budget", lambda kl, n, delta: -log(delta))
    with pytest.raises(riskcert.VerificationError, match="not shown to beat"):
        riskcert.verify(riskcert.rank([[0, 1]] * 5))


def test_a_shortlist_pays_for_all_who_were_tried():
    rows = [[0, 1]] * 8
    assert ranges(riskcert.rank(rows))["0"] == (1, 1)
    assert ranges(riskcert.rank(rows, tried=5))["0"] == (1, 2)
    assert riskcert.rank(rows, tried=5).claims[0].vacuous


def test_the_order_of_rows_columns_and_blocks_changes_nothing():
    rng = np.random.default_rng(0)
    losses = np.vstack([rng.random((90, 3)) < [0.1, 0.5, 0.9], rng.random((60, 3))])
    frame = pl.DataFrame(losses, schema=["a", "b", "c"])
    whole = riskcert.rank(frame)
    assert ranges(whole) == {"a": (1, 1), "b": (2, 2), "c": (3, 3)}
    assert riskcert.rank(frame.reverse().select("c", "a", "b")) == whole

    table = riskcert.read(frame, direction="losses")
    parts = [riskcert.read(part, direction="losses") for part in (losses[:90], losses[90:])]
    blocks = [block for part in parts for block in part.rows.total(lambda block: [block])]
    assert [block.steps == 1 for block in blocks] == [True, False]
    in_blocks = type(table)(**vars(table) | {"rows": LocalRows(lambda: blocks)})
    assert riskcert.rank(in_blocks) == whole


def test_repeats_and_clusters_are_not_counted_as_evidence():
    rows = [{"id": q, "topic": q // 4, "a": 1, "b": 0} for q in range(8) for _ in range(9)]
    by_example = riskcert.rank(riskcert.read(rows, direction="scores", only=["a", "b"]))
    assert (by_example.n, ranges(by_example)["a"]) == (8, (1, 1))
    by_cluster = riskcert.rank(riskcert.read(rows, direction="scores", cluster="topic"))
    assert (by_cluster.n, ranges(by_cluster)["a"]) == (2, (1, 2))


def test_other_pairs_with_the_same_totals_are_noticed():
    rows = np.array([[0, 1]] * 20 + [[1, 1]] * 5 + [[0, 0]] * 5)
    certificate = riskcert.rank(rows)
    (proof,) = certificate.proofs
    forged = replace(proof, sweeps=(replace(proof.sweeps[0], closest=((21, 1),)),))
    riskcert.verify(replace(certificate, proofs=(forged,)))
    with pytest.raises(riskcert.VerificationError, match="compare '0' with '1' otherwise"):
        riskcert.verify(replace(certificate, proofs=(forged,)), data=rows)


def crowd(graded):
    rng = np.random.default_rng(3)
    losses = rng.beta(2, np.linspace(2, 5, 24), (120, 24))
    return losses if graded else 1.0 * (rng.random(losses.shape) < losses**2 * 2)


def test_sweeps_rank_a_crowd_as_the_slow_version_does():
    certificate = riskcert.rank(losses := crowd(graded=False))
    assert ranges(certificate) == slow_ranges(losses, 0.05)
    riskcert.verify(certificate, data=losses)


def test_powers_lose_no_win_that_histograms_show_and_add_none_that_is_not_due(monkeypatch):
    certificate = riskcert.rank(losses := crowd(graded=True))
    (proof,) = riskcert.verify(certificate, data=losses).certificate.proofs
    assert {win.powers is None for win in proof.wins} == {True, False}
    monkeypatch.setattr(ranks, "log_tail_up", lambda least, most: (0, 0.5))
    monkeypatch.setattr(ranks, "log_tail_floor", lambda least, most: -np.inf)
    plain, exact = ranges(riskcert.rank(losses)), slow_ranges(losses, 0.05)
    for name, (best, worst) in ranges(certificate).items():
        assert plain[name][0] <= best <= exact[name][0] <= exact[name][1] <= worst <= plain[name][1]


def test_a_sweep_cannot_take_in_a_pair_that_is_closer_than_its_closest():
    certificate = riskcert.rank(losses := crowd(graded=False))
    (proof,) = certificate.proofs
    first, *others = proof.sweeps

    def forged(**changes):
        sweeps = (replace(first, **changes), *others)
        return replace(certificate, proofs=(replace(proof, sweeps=sweeps),))

    with pytest.raises(riskcert.VerificationError, match="closer than its closest"):
        riskcert.verify(forged(beaten=("1", *first.beaten[1:])))
    with pytest.raises(riskcert.VerificationError, match="does not fit"):
        riskcert.verify(forged(beaten=(*first.beaten[:-1], "1")))
    for at in range(len(first.closest)):
        fewer = first.closest[:at] + first.closest[at + 1 :]
        with pytest.raises(riskcert.VerificationError):
            riskcert.verify(forged(closest=fewer), data=losses)


def test_sums_of_powers_are_held_against_the_totals_the_level_and_the_data(monkeypatch):
    certificate = riskcert.rank(losses := crowd(graded=True))
    (proof,) = certificate.proofs
    first, *others = proof.wins
    for at, change, why in [(0, -(2**20), "wider lead"), (1, 2**30, "not shown"), (5, -1, "data")]:
        sums = tuple(own + change * (k == at) for k, own in enumerate(first.powers.sums))
        wins = (replace(first, powers=replace(first.powers, sums=sums)), *others)
        with pytest.raises(riskcert.VerificationError, match=why):
            riskcert.verify(replace(certificate, proofs=(replace(proof, wins=wins),)), data=losses)
    honest = ranks.log_tail_up
    monkeypatch.setattr(ranks, "log_tail_up", lambda least, most: honest(least, 1.2 * least))
    with pytest.raises(riskcert.VerificationError, match="not shown to beat"):
        riskcert.verify(riskcert.rank(losses))


def test_the_command(run, tmp_path):
    rows = [f"q{i},{int(i < 90)},{int(i < 88)},{int(i < 50)},{int(i < 20)}" for i in range(100)]
    (tmp_path / "t.csv").write_text("\n".join(["id,a,b,c,d", *rows]))
    shown = run("rank", "t.csv", "--scores", "--top", 2, "-o", "r.json").stdout
    assert "Could be best: a, b." in shown
    assert "Surely in the top 2: a, b." in shown
    assert "The order of 5 of the 6 pairs is certified." in shown
    claims = json.loads((tmp_path / "r.json").read_text())["claims"]
    assert [(each["lower"], each["upper"]) for each in claims] == [(1, 2), (1, 2), (3, 3), (4, 4)]
    assert run("verify", "r.json", "--data", "t.csv").exit_code == 0
    assert "| c | 0.5000 | 3 |" in riskcert.report.render(tmp_path / "r.json", "markdown")
    assert "one candidate" in run("rank", "t.csv", "--scores", "--only", "a").stderr
