"""Equal rows count against the claim, on every path, until `duplicates=` says what they are."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn
from torch.utils.data import ConcatDataset

import riskcert
from riskcert import InputError
from riskcert.torch import Posterior, certify, certify_draw, certify_holdout, fit, fit_recursive
from tests.torch.test_rows import Streamed
from tests.torch.zoo import halves, mlp

pytestmark = pytest.mark.filterwarnings("ignore:.*certifying rows")


def flawless():
    model = nn.Linear(4, 2, bias=False)
    model.weight.data = torch.tensor([[-9.0, 0, 0, 0], [9, 0, 0, 0]])
    return model


def sharp(seen):
    return Posterior(flawless(), prior_data=seen, sigma=1e-9)


CERTIFIERS = {
    "hold-out": lambda rows, seen, **more: certify_holdout(
        flawless(), rows, prior_data=seen, **more
    ),
    "draw": lambda rows, seen, **more: certify_draw(sharp(seen), rows, **more)[1],
    "posterior": lambda rows, seen, **more: certify(sharp(seen), rows, draws=50, **more),
}
every_certifier = pytest.mark.parametrize("certifier", CERTIFIERS.values(), ids=CERTIFIERS)


def copies(rows, positions):
    return [(rows[at][0].clone(), int(rows[at][1])) for at in positions]


@every_certifier
@pytest.mark.parametrize("form", [list, Streamed])
def test_a_row_that_the_model_saw_counts_as_an_error(certifier, form):
    seen = halves()
    rows = form([*halves(97), *copies(seen, [0, 1, 2])])
    with pytest.warns(UserWarning, match="3 of the 100 .* count against the claim") as caught:
        certificate = certifier(rows, seen, batch_size=16)
    assert caught[0].filename == __file__
    assert riskcert.verify(certificate).certificate.empirical_risk == pytest.approx(0.03)
    declared = certifier(rows, seen, duplicates="independent")
    assert (declared.empirical_risk, declared.warnings) == (0, ())


@every_certifier
def test_declared_copies_count_once_however_they_are_listed(certifier):
    rows = halves(50)
    for twice in (ConcatDataset([rows, rows]), copies(rows, [*range(50), *range(30)])):
        certificate = certifier(twice, "none", duplicates="copies")
        assert (certificate.n, certificate.empirical_risk, certificate.warnings) == (50, 0, ())


def test_a_posterior_is_charged_for_a_few_repeats_and_asks_about_many():
    rows = halves(96)
    few = certify(sharp("none"), copies(rows, [*range(96), 0, 0, 0, 1]), draws=50)
    assert few.empirical_risk == pytest.approx(0.04)
    with pytest.raises(InputError, match='duplicates="copies"'):
        certify(sharp("none"), copies(rows, [*range(96)] * 2))
    with pytest.raises(InputError, match="duplicates is 'yes'"):
        certify(sharp("none"), rows, duplicates="yes")


@pytest.mark.parametrize(("repeated", "errors", "n"), [(1, 1, 40), (0, 61, 100)])
def test_a_fixed_model_gets_the_worse_of_the_bounds_with_and_without_repeats(repeated, errors, n):
    rows = halves(40)
    rows.tensors[1][0] ^= 1
    rows = copies(rows, [*range(40), *[repeated] * 60])
    certificate = certify_holdout(flawless(), rows, prior_data="none")
    assert certificate.upper == pytest.approx(stats.beta.isf(0.05, errors + 1, n - errors))
    riskcert.verify(certificate, data=rows, model=flawless())


def memorise(model, rows):
    for index, label in rows:
        model.weight.data[index, label] = 100


@pytest.mark.parametrize("options", [{"metrics": "sensitivity"}, {}])
def test_an_oversampled_minority_earns_a_memorising_model_nothing(options):
    """No positive that it has not seen is ever found."""
    index = torch.cat([torch.arange(300), torch.arange(30).repeat(4)])[torch.randperm(420)]
    rows, model = (index, (index < 30).long()), nn.Embedding(300, 2)
    model.weight.data = torch.tensor([1.0, 0]).repeat(300, 1)
    options |= {"prior_data": "none", "train_prior": memorise, "predictor": "draw"}
    with pytest.raises(InputError, match='duplicates="copies"'):
        fit(model, rows, **options)
    fitted, certificate = fit(model, rows, duplicates="copies", **options)
    riskcert.verify(certificate, data=rows, model=fitted)
    assert certificate.upper >= (1 if "metrics" in options else 0.1)


@pytest.mark.parametrize("predictor", ["draw", "randomised"])
def test_fit_counts_copies_of_its_own_training_rows_as_errors(predictor):
    rows = copies(halves(190), [*range(190), *range(10)])
    options = {"train_prior": lambda *_: None, "sigma": 1e-9, "epochs": 1, "prior_fraction": 0.5}
    model, certificate = fit(flawless(), rows, prior_data="none", predictor=predictor, **options)
    (count,) = (each.values["rows"] for each in certificate.premises if each.code == "equal-worst")
    assert certificate.empirical_risk == pytest.approx(count / 100)
    if predictor == "draw":
        riskcert.verify(certificate, data=rows, model=model)


def test_no_stage_gains_from_a_copy_of_a_row_that_an_earlier_one_was_trained_on(monkeypatch):
    samples, estimate = [], riskcert.torch.stages.estimate
    monkeypatch.setattr(
        "riskcert.torch.stages.estimate",
        lambda *given: samples.append(given[2]) or estimate(*given),
    )
    rows = copies(halves(90), [*range(90), *range(10)])
    options = {"prior_data": "none", "sigma": 1e-9, "stages": 2, "epochs": 1, "draws": 1}
    _, certificate = fit_recursive(flawless(), rows, **options)
    whole, later = (sample.keys.inputs for sample in samples)
    counted = later[~samples[1].against]
    assert all(np.sum(whole == key) == np.sum(later == key) for key in counted)
    assert len(set(counted)) == len(counted)
    worst = samples[1].against.mean()
    assert certificate.proofs[0].stages[1].means == pytest.approx((1, worst, worst), abs=1e-6)


def test_rows_of_prior_data_that_counted_are_needed_to_run_the_model_again():
    seen = halves()
    rows = [*halves(98), *copies(seen, [0, 1])]
    certificate = certify_holdout(flawless(), rows, prior_data=seen)
    riskcert.verify(certificate, data=rows, model=(flawless(), None, seen))
    with pytest.raises(InputError, match=r"model=\(network, loss, prior_data\)"):
        riskcert.verify(certificate, data=rows, model=flawless())


@pytest.mark.filterwarnings("error")
def test_rows_sorted_by_label_are_split_by_entropy_that_is_on_record():
    inputs, labels = halves(60).tensors
    rows, options = (inputs, labels.sort().values), {"prior_data": "none", "epochs": 1}
    fitted = [fit(mlp(), rows, predictor="draw", prior_epochs=1, **options) for _ in range(2)]
    assert len({certificate.data_hash for _, certificate in fitted}) == 2
    for model, certificate in fitted:
        riskcert.verify(certificate, data=rows, model=model)
    assert "order" in fit_recursive(mlp(), rows, stages=2, draws=1, **options)[1].seeds
