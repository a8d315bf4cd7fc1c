"""The differentiable bounds, a posterior that starts from trained weights, and keyed outputs."""

import copy
import math

import numpy as np
import pytest
import torch
from torch import nn

import riskcert
from riskcert import InputError
from riskcert.torch import Posterior, bounds, certify, certify_holdout, train
from tests.torch.zoo import halves, mlp, wrapped

FIGURES = {"risk": [0.001, 0.1, 0.4], "kl": [[0.5], [80.0]]}
SAMPLE = {"n": 1000, "delta": 0.02}
CASES = [
    ("pac_bayes_kl", FIGURES, SAMPLE),
    ("quadratic", FIGURES, SAMPLE),
    ("mcallester", FIGURES, SAMPLE),
    ("thiemann", FIGURES | {"lam": 0.7}, SAMPLE),
    ("hoeffding", FIGURES | {"lam": 0.7}, SAMPLE),
    ("catoni", FIGURES | {"c": 0.7}, SAMPLE),
    ("kl_inverse_upper", {"q": [0.1, 0.001, 0.7, 0.4], "c": [0.02, 0.5, 1e-4, 2]}, {}),
    ("kl_gaussian", {"mean": [1, -2], "sigma": [0.1, 3], "prior_mean": 0.5, "prior_sigma": 2}, {}),
]


@pytest.mark.parametrize(("name", "figures", "fixed"), CASES, ids=[case[0] for case in CASES])
def test_each_has_the_certifying_value_and_its_exact_gradient(name, figures, fixed):
    def bound(*tensors):
        return getattr(bounds, name)(**dict(zip(figures, tensors, strict=True)), **fixed)

    point = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in figures.values()]
    expected = getattr(riskcert.bounds, name)(**figures, **fixed)
    assert np.allclose(bound(*point).tolist(), expected, rtol=1e-9)
    assert torch.autograd.gradcheck(bound, point, eps=1e-8, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(("risk", "budget"), [(0, 0.01), (1, 0.01), (0.5, 1e4), (0, 1e-4), (2, 1)])
def test_the_kl_inverse_has_a_finite_positive_slope_at_the_edges(risk, budget, dtype):
    point = [torch.tensor(float(value), requires_grad=True) for value in (risk, budget)]
    upper = bounds.kl_inverse_upper(point[0].to(dtype), point[1])
    assert upper.item() == pytest.approx(1 if risk else -math.expm1(-budget))
    assert all(0 < slope < math.inf for slope in torch.autograd.grad(upper, point))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"lam": 2}, "below 2"), ({"lam": torch.zeros(2)}, "above 0"), ({"n": 0}, "n is 0")],
)
def test_bad_settings_are_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        bounds.thiemann(**{"risk": 0.1, "kl": 1, "n": 9, "lam": 1} | changes)


def trained_copy(model, rows):
    trained, (inputs, labels) = copy.deepcopy(model), rows.tensors
    device = next(trained.parameters()).device
    optimiser = torch.optim.SGD(trained.parameters(), lr=0.3)
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.cross_entropy(trained(inputs.to(device)), labels.to(device)).backward()
        optimiser.step()
    return trained


def test_a_posterior_starts_at_trained_weights_and_pays_for_their_distance():
    initial, rows = mlp(), halves(1000)
    trained = trained_copy(initial, rows)
    posterior = wrapped(initial, sigma=0.1, scale={"*bias": 2}, start=trained)
    moves = zip(trained.named_parameters(), initial.parameters(), strict=True)
    distance = sum(((a - b) / (1 + ("bias" in name))).square().sum() for (name, a), b in moves)
    certificate = certify(posterior, rows, draws=2000)
    assert certificate.kl == pytest.approx(distance.item() / (2 * 0.1**2), rel=1e-4)
    assert certificate.empirical_risk < 0.1
    train(posterior, rows, epochs=3)
    assert certify(posterior, rows, draws=2000).upper < certificate.upper
    from_file = wrapped(initial, sigma=0.1, scale={"*bias": 2}, start=trained.state_dict())
    assert from_file.kl().item() == pytest.approx(certificate.kl, rel=1e-4)


def test_a_start_that_would_not_be_paid_for_is_refused():
    initial, rows = mlp(), halves(100)
    trained, normalised = trained_copy(initial, rows), nn.Sequential(initial, nn.BatchNorm1d(2))
    for model, options, cause in [
        (trained, {"start": trained}, "may be the trained network"),
        (initial, {"start": trained, "random": "2"}, "0.weight differs in start"),
        (normalised, {"start": trained_copy(normalised, rows)}, "running_mean differs"),
        (initial, {"start": nn.Linear(2, 2)}, "does not fit"),
        (initial, {"start": "model.pt"}, "does not fit"),
    ]:
        with pytest.raises(InputError, match=cause):
            Posterior(model, prior_data="none", **options)


class Keyed(nn.Module):
    def __init__(self, body, *keys):
        super().__init__()
        self.body, self.keys = body, keys

    def forward(self, inputs):
        logits = self.body(inputs)
        return {key: logits if key == self.keys[-1] else -logits for key in self.keys}


def test_a_dictionary_gives_its_predictions_or_asks_which_they_are():
    rows = halves(300)
    body = trained_copy(mlp(), rows)
    expected = certify_holdout(body, rows, prior_data="none").upper
    for keys in ("aux", "out"), ("scores",), ("out", "logits"):
        assert certify_holdout(Keyed(body, *keys), rows, prior_data="none").upper == expected
    posterior = wrapped(Keyed(body, "aux", "out"))
    train(posterior, rows, epochs=1)
    assert certify(posterior, rows, draws=1000).empirical_risk < 0.1

    unclear = Keyed(body, "boxes", "scores")
    with pytest.raises(InputError, match="'boxes', 'scores'"):
        certify_holdout(unclear, rows, prior_data="none")
    unclear.register_forward_hook(lambda _module, _inputs, output: output["scores"])
    assert certify_holdout(unclear, rows, prior_data="none").upper == expected
