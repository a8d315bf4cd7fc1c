"""Objectives, losses and checkpoints."""

import math

import pytest
import torch
from torch import nn

from riskcert import InputError, bounds
from riskcert.torch import Loss, Objective, certify, train
from riskcert.torch.losses import on_grid, row_losses
from tests.torch.zoo import disturbed, halves, mlp, wrapped


@pytest.mark.parametrize(
    ("bound", "formula", "options"),
    [
        ("kl", bounds.pac_bayes_kl, {}),
        ("quadratic", bounds.quadratic, {}),
        ("mcallester", bounds.mcallester, {}),
        ("hoeffding", bounds.hoeffding, {"lam": 0.4}),
    ],
)
def test_each_objective_is_its_bound_and_training_lowers_it(bound, formula, options):
    posterior = disturbed(wrapped(mlp(), sigma=0.3))
    objective = Objective(posterior, n=5000, bound=bound, **options)
    value = objective(torch.tensor([[1.0, 0]]).repeat(10, 1), (torch.arange(10) < 2).long())
    expected = formula(risk=0.2, kl=posterior.kl().item(), n=5000, delta=0.05, **options)
    assert value.item() == pytest.approx(expected, abs=2e-3)

    rows = halves(1000)
    history = train(posterior, rows, 4, bound=bound, **options)
    assert len(history) == 4
    assert certify(posterior, rows, draws=5000).upper < 0.35


def test_the_objective_serves_in_a_users_own_loop():
    posterior, (inputs, labels) = wrapped(nn.Linear(4, 2), sigma=1), halves(500).tensors
    objective = Objective(posterior, n=500)
    optimiser = torch.optim.Adam(posterior.parameters(), lr=0.1)
    for _ in range(80):
        optimiser.zero_grad()
        objective(posterior(inputs), labels).backward()
        optimiser.step()
    assert certify(posterior, (inputs, labels)).upper < 0.25


@pytest.mark.parametrize("random", [None, "2"], ids=["all layers", "head"])
def test_an_interrupted_run_resumes_to_the_same_posterior(tmp_path, monkeypatch, random):
    model, rows, path = mlp(), halves(100), tmp_path / "checkpoint.safetensors"
    straight, stopped, resumed = (wrapped(model, [0.1, 0.2], random=random) for _ in range(3))
    history = train(straight, rows, 4)

    steps, step = iter(range(24)), torch.optim.Adam.step

    def interrupted(optimiser):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        step(optimiser)

    with monkeypatch.context() as patch:
        patch.setattr(torch.optim.Adam, "step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            train(stopped, rows, 4, checkpoint=path)
    assert train(resumed, rows, 4, checkpoint=path) == history
    assert all(map(torch.equal, straight.parameters(), resumed.parameters()))
    with pytest.raises(InputError, match="checkpoint of another run"):
        train(wrapped(mlp(), [0.1, 0.2], random=random), rows, 4, checkpoint=path)


def test_smoothed_cross_entropy_stays_in_its_range_at_any_confidence():
    loss = Loss.smoothed_cross_entropy(3, alpha=0.06)
    logits = torch.tensor([[1e30, 0, 0], [0, -math.inf, 0], [0, 0, 0]], dtype=torch.float64)
    labels = torch.tensor([0, 1, 2])
    expected = [-math.log(0.96), math.log(50), math.log(3)]
    assert loss(logits, labels).tolist() == pytest.approx(expected)
    steps = on_grid(loss, row_losses(loss, logits, labels)) / 2**30 * loss.loss_range[1]
    assert all(value <= step < value + 1e-8 for value, step in zip(expected, steps, strict=True))


def test_regression_losses_clip_and_never_broadcast():
    outputs, targets = torch.tensor([[1.0], [5.0]]), torch.tensor([0.5, 0.0])
    assert Loss.clipped_squared(4)(outputs, targets).tolist() == [0.25, 4]
    assert Loss.clipped_absolute(4)(outputs, targets).tolist() == [0.5, 4]
    with pytest.raises(InputError, match="one target for each output"):
        Loss.clipped_squared(4)(outputs.repeat(1, 2), targets)
    with pytest.raises(InputError, match="target is NaN"):
        Loss.clipped_squared(4)(outputs, targets * math.nan)


@pytest.mark.parametrize("use", [certify, train])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda out, y: out[:, 0] * 100, "outside its declared range"),
        (lambda out, y: out[:, 0] * math.nan, "outside its declared range"),
        (lambda out, y: out.sigmoid().mean(), "one number for each row"),
    ],
)
def test_a_users_loss_is_checked(use, function, message):
    with pytest.raises(InputError, match=message):
        use(wrapped(mlp()), halves(), loss=Loss(function, loss_range=(0, 1)))


def test_a_users_loss_may_have_any_range_and_needs_a_gradient_only_to_train():
    constant = Loss(lambda out, y: torch.full((len(y),), -2.5), loss_range=(-3, 7))
    certificate = certify(wrapped(mlp()), halves(), loss=constant, draws=1)
    assert -2.5 <= certificate.empirical_risk < -2.5 + 1e-7
    with pytest.raises(InputError, match="no gradient"):
        train(wrapped(mlp()), halves(), loss=constant)
