"""Pooled groups and weighted rows for fixed networks, against the table call."""

import numpy as np
import pytest
import torch
from torch import nn

import riskcert
from riskcert import InputError, VerificationError
from riskcert.torch import Loss, certify_holdout, fit


def visits(n=300):
    labels, groups = torch.randint(2, (n,)), torch.arange(n).sqrt().long()
    logits = torch.randn(n, 2) + 2 * nn.functional.one_hot(labels, 2)
    return (logits, labels), groups, 3 * torch.rand(n)


@pytest.mark.parametrize("metric", ["error", "sensitivity", "specificity", "precision"])
def test_the_bound_is_that_of_a_table_of_the_same_losses(metric):
    pl = pytest.importorskip("polars")
    rows, groups, weight = visits()
    limits = {"pooled": 40, "max_weight": 3}
    given = {"groups": groups, "weight": weight, "metrics": metric, "batch_size": 70}
    own = certify_holdout(nn.Identity(), rows, prior_data="none", **given, **limits)
    logits, y, ward, w = (each.cpu().numpy() for each in (*rows, groups, weight))
    called = logits.argmax(1) == 1
    met = {"error": y >= 0, "sensitivity": y == 1, "specificity": y == 0, "precision": called}
    columns = {"id": np.arange(300), "loss": 1 * (called != y), "ward": ward, "w": w.astype(float)}
    table = pl.DataFrame(columns).filter(met[metric])
    due = riskcert.certify(table, direction="losses", id="id", cluster="ward", weight="w", **limits)
    assert (own.n, own.upper) == (due.n, due.upper)


@pytest.mark.parametrize("duplicates", [None, "copies"])
@pytest.mark.filterwarnings("ignore:.*repeat the input")
def test_weights_follow_their_rows_past_copies_and_into_a_replay(duplicates):
    (logits, labels), _, weight = visits()
    wrong = logits.argmax(1) != labels
    again = torch.cat([(~wrong).nonzero()[:100, 0], torch.arange(300)])
    rows, options = (logits[again], labels[again]), {"duplicates": duplicates, "max_weight": 3}
    own = certify_holdout(nn.Identity(), rows, prior_data="none", weight=weight[again], **options)
    mean = (weight * wrong).sum() / weight.sum()
    assert own.claims[0].empirical_risk == pytest.approx(mean.item(), abs=1e-5)
    riskcert.verify(own, data=(*rows, weight[again]), model=nn.Identity())
    with pytest.raises(VerificationError, match="other losses"):
        riskcert.verify(own, data=(rows, torch.ones(400)), model=nn.Identity())
    with pytest.raises(InputError, match=r"data=\(rows, weight\)"):
        riskcert.verify(own, data=[*zip(*rows, strict=True)], model=nn.Identity())


def test_fit_weighs_the_rows_that_it_certifies_on():
    rows, groups, _ = visits()
    weight, loss = (
        rows[1] / 10,
        Loss.smoothed_cross_entropy(2),
    )  # the limit itself rounds up in 32 bits
    given = {"groups": groups, "pooled": 40, "weight": weight, "max_weight": 0.1, "loss": loss}
    model, own = fit(
        nn.Linear(2, 2),
        rows,
        prior_data="none",
        outputs="logits",
        predictor="draw",
        prior_epochs=1,
        prior_learning_rate=0.01,
        metrics=["error", "sensitivity"],
        **given,
    )
    _, error, sensitivity = own.claims
    assert error.empirical_risk == pytest.approx(sensitivity.empirical_risk, abs=1e-6)
    assert 0 < error.empirical_risk < 1
    riskcert.verify(own, data=(rows, groups, weight), model=(model, loss))


def test_what_cannot_be_weighted_is_refused_before_training():
    rows, groups, weight = visits()
    for given, reason in [
        ({"weight": weight, "max_weight": 3, "predictor": "randomised"}, "fixed model"),
        ({"weight": weight.bfloat16(), "max_weight": 2}, "above the limit"),
        ({"weight": weight, "max_weight": 3, "metrics": "auc"}, "hands"),
        ({"groups": groups, "pooled": 32}, "33 rows, above the limit"),
    ]:
        options = {"predictor": "draw", "train_prior": lambda *_: pytest.fail("trained")} | given
        with pytest.raises(InputError, match=reason):
            fit(nn.Linear(2, 2), rows, prior_data="none", **options)
