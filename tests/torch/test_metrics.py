"""Metrics and groups for fixed networks, against counts made by hand."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

import riskcert
from riskcert import InputError, bounds
from riskcert.torch import Loss, certify_holdout, fit
from tests.torch.zoo import halves, mlp


def noisy(n=300, classes=3):
    labels = torch.randint(classes, (n,))
    return torch.randn(n, classes) + 2 * nn.functional.one_hot(labels, classes), labels


def test_each_metric_has_its_share_and_the_exact_bound_on_its_own_rows():
    logits, labels = noisy()
    names = ["sensitivity", "specificity", "precision", "auc"]
    options = {"prior_data": "none", "metrics": names, "pos_label": 2, "batch_size": 70}
    certificate = certify_holdout(nn.Identity(), (logits, labels), **options)
    riskcert.verify(certificate, data=(logits, labels), model=nn.Identity())
    *rates, auc = certificate.claims
    actual, called = labels == 2, logits.argmax(1) == 2
    for claim, rows in zip(rates, (actual, ~actual, called), strict=True):
        wrong, n = int((actual != called)[rows].sum()), int(rows.sum())
        assert claim.upper == pytest.approx(stats.beta.isf(0.0125, wrong + 1, n - wrong))
    chance = logits.softmax(1)[:, 2]
    misranked = (chance[actual][:, None] < chance[~actual]).float().mean().item()
    assert auc.empirical_risk == pytest.approx(misranked, abs=0.04)
    assert misranked < auc.upper < misranked + 0.15


def test_two_sides_share_delta_and_the_order_of_the_rows_changes_no_figure():
    logits, labels = noisy()
    wrong = int((logits.argmax(1) != labels).sum())
    options = {"prior_data": "none", "two_sided": True, "attempts": 2}
    certificate = certify_holdout(nn.Identity(), (logits, labels), **options)
    riskcert.verify(certificate, data=(logits, labels), model=nn.Identity())
    ends = stats.binomtest(wrong, 300).proportion_ci(0.975)
    assert (certificate.claims[0].lower, certificate.upper) == pytest.approx(ends)
    options |= {"metrics": ["auc", "balanced_accuracy"], "pos_label": 0}
    certificate = certify_holdout(nn.Identity(), (logits, labels), **options)
    riskcert.verify(certificate, data=(logits.flip(0), labels.flip(0)), model=nn.Identity())


def test_a_given_loss_comes_first_and_each_group_counts_once():
    (logits, labels), groups = noisy(), np.minimum(np.arange(300), 59)[::-1]
    loss, options = Loss.smoothed_cross_entropy(3), {"groups": groups, "unit": "patient"}
    certificate = certify_holdout(
        nn.Identity(), (logits, labels), prior_data="none", loss=loss, metrics="error", **options
    )
    riskcert.verify(certificate, data=(logits, labels, groups), model=(nn.Identity(), loss))
    with pytest.raises(riskcert.VerificationError, match="data's hash"):
        riskcert.verify(certificate, data=(logits, labels, groups % 7), model=(nn.Identity(), loss))
    own, error = certificate.claims
    wrong = (logits.argmax(1) != labels).cpu().numpy()
    means = np.bincount(groups, wrong) / np.bincount(groups)
    assert error.upper == pytest.approx(bounds.gaffke(losses=means, delta=0.025), abs=1e-3)
    means = np.bincount(groups, loss(logits, labels).cpu().numpy()) / np.bincount(groups)
    assert (own.empirical_risk, own.n, own.unit) == (pytest.approx(means.mean()), 60, "patient")


def test_fit_splits_groups_whole_so_that_knowing_a_group_earns_nothing():
    def memorise(model, rows):
        for inputs, label in rows:
            model.weight.data[inputs, label] = 100

    groups = torch.randperm(1000) // 10
    rows, options = (groups, torch.randint(2, (100,))[groups]), {"predictor": "draw"}
    model, certificate = fit(
        nn.Embedding(100, 2),
        rows,
        0.001,
        prior_data="none",
        train_prior=memorise,
        groups=groups,
        **options,
    )
    assert riskcert.verify(certificate, data=(rows, groups), model=model).certificate.n == 30
    assert certificate.upper > 0.5
    assert (model.weight.max(1).values == 100).sum() == 63


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["recal"]}, "no metric"),
        ({"metrics": "auc", "pos_label": 2}, "pos_label is 2"),
        ({"pos_label": 1}, "Give metrics too"),
        ({"groups": [1, 2]}, "one id for each"),
        ({"groups": range(20), "prior_data": halves(5)}, "Give prior_groups"),
        ({"groups": range(20), "prior_data": halves(2), "prior_groups": ["19", "20"]}, "1 groups"),
        ({"groups": range(20), "unit": None}, "unit is None"),
        ({"groups": range(20), "unit": "example"}, "unit is 'example'"),
        ({"two_sided": "yes"}, "True or False"),
        ({"prior_groups": [1]}, "Give both"),
    ],
)
def test_bad_requests_are_named_before_any_training(options, message):
    options = {"prior_data": "none"} | options
    with pytest.raises(InputError, match=message):
        certify_holdout(mlp(), halves(20), **options)
    with pytest.raises(InputError, match=message):
        fit(mlp(), halves(20), predictor="draw", train_prior=pytest.fail, **options)


def test_a_randomised_network_has_no_metrics():
    with pytest.raises(InputError, match='predictor="draw"'):
        fit(mlp(), halves(20), prior_data="none", metrics=["auc"])
