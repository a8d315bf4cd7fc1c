"""Figures on public leaderboards, against ones worked out without riskcert."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

import riskcert

# exact at δ/K, Occam-kl, the Hoeffding mixture at λ = 0.3, the kl mixture with 2√n
FIGURES = {
    "swebench_verified_bash_only": (0.315854, 0.3285, 0.331222, 0.3466),
    "mbpp_plus": (0.335351, 0.3493, 0.355065, 0.3697),
    "glue_qnli": (0.059702, 0.0616, 0.091495, 0.0655),
    "glue_rte": (0.194344, 0.2074, 0.245686, 0.2292),
    "cruxeval_output": (None, 0.2323, 0.241926, 0.2454),
    "alpacaeval2_preference": (None, 0.2895, 0.297520, 0.3053),
}
OPUS = "claude-3-opus-20240229"


def read(shared, name, **options):
    return riskcert.read(
        shared / f"data/tables/{name}.csv", direction="scores", missing="worst", **options
    )


@pytest.mark.parametrize("name", FIGURES)
def test_defaults_match_or_beat_the_usual_methods(shared, name):
    exact, occam_kl, hoeffding, kl = FIGURES[name]
    table = read(shared, name)
    best = riskcert.certify(table)
    if exact:
        assert best.upper == pytest.approx(exact, abs=1e-6)
    assert best.upper <= (0.275 if name == "alpacaeval2_preference" else 1.01 * occam_kl)
    assert riskcert.certify(table, bound="chernoff").upper == pytest.approx(occam_kl, abs=1e-4)
    mixture = riskcert.certify(table, predictor="mixture")
    assert mixture.upper < kl
    linear = riskcert.certify(table, predictor="mixture", bound="hoeffding", lam=0.3)
    assert linear.upper == pytest.approx(hoeffding, abs=1e-6)
    for certificate in (best, mixture, linear):
        riskcert.verify(certificate, data=shared / f"data/tables/{name}.csv")


@pytest.mark.parametrize("name", [name for name, figures in FIGURES.items() if figures[0]])
def test_a_learnt_prior_beats_the_exact_bound_on_average(shared, name):
    table = read(shared, name)
    uppers = [riskcert.certify(table, learn_prior=0.2, seed=seed).upper for seed in range(100)]
    assert np.mean(uppers) < FIGURES[name][0]


@pytest.mark.parametrize(
    ("name", "only", "baseline", "unrounded"),
    [
        ("cruxeval_output", (), None, 0.219543),
        ("alpacaeval2_preference", (), None, 0.261608),
        ("support_ticket_eval_multirun", (), None, 1 - 0.446508),
        ("glue_qnli", ("model_024", "model_058"), "model_058", 0.001167),
        ("glue_qnli", (), "model_063", -0.012484),
        ("mbpp_plus", ("gpt-4-1106-preview", OPUS), OPUS, 0.032271),
    ],
)
def test_graded_scores_and_differences_get_gaffkes_bound(shared, name, only, baseline, unrounded):
    table = read(shared, name, only=only)
    found = riskcert.compare(table, baseline=baseline) if baseline else riskcert.certify(table)
    assert -1e-6 < found.upper - unrounded < 1e-4
    riskcert.verify(found, data=table)


@pytest.mark.parametrize("baseline", ["model_000", "model_058"])
def test_pairing_is_narrower_than_separate_intervals(shared, baseline):
    frame = pl.read_csv(shared / "data/tables/glue_qnli.csv").drop("example_id")
    n, tail = len(frame), 0.05 / (2 * frame.width)

    def width(name):
        errors = n - frame[name].sum()
        return beta.isf(tail, errors + 1, n - errors) - beta.ppf(tail, errors, n - errors + 1)

    paired = riskcert.compare(read(shared, "glue_qnli"), baseline=baseline, two_sided=True)
    assert paired.upper - paired.lower < width(paired.predictor.name) + width(baseline)
