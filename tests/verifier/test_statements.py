"""A sentence names what it is about."""

import polars as pl
import pytest

import riskcert
from tests.api import results


def test_a_comparison_by_slice_says_where_it_is_better():
    rows = results.wide(n=3000, drop=-0.15)
    certificate = riskcert.compare(scores=rows, baseline="current", by="language")
    slice_name = riskcert.verify(certificate).certificate.claims[0].subject
    assert f"it is better where language is {slice_name}." in str(certificate)


def test_ranks_of_clusters_say_what_is_averaged():
    rows = results.wide(n=400).select("id", "current", "new", site=pl.int_range(400) // 4)
    table = riskcert.read(rows, direction="scores", cluster="site")
    assert "by mean score averaged over clusters, among 2" in str(riskcert.rank(table))


@pytest.mark.parametrize(("repeats", "is_said"), [("all", True), ("mean", False)])
def test_a_mixture_of_worst_runs_is_drawn_once_for_an_example(repeats, is_said):
    rows = pl.DataFrame(
        {"id": at, "run": run, "model": model, "correct": int(at % every > 0)}
        for at in range(400)
        for run in range(2)
        for model, every in (("cheap", 3), ("dear", 40))
    )
    plan = results.protocol(
        {"min_score": 0.75},
        read={"direction": "scores", "repeats": repeats},
        choose="cheapest-mixture",
        costs={"cheap": 1, "dear": 5},
    )
    certificate = riskcert.verify(riskcert.gate(plan, rows)).certificate
    assert certificate.predictor.kind == "randomised"
    assert ("all the runs of an example sent to one candidate" in str(certificate)) == is_said
