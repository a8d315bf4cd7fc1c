"""Small models and data sets that the tests share."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import TensorDataset

from riskcert.torch import Posterior

on_the_cpu = pytest.mark.usefixtures("cpu_by_default")


def halves(n=200, features=4):
    """Two classes, by the sign of the first feature."""
    inputs = torch.randn(n, features)
    return TensorDataset(inputs, (inputs[:, 0] > 0).long())


def mlp(features=4, hidden=8):
    return nn.Sequential(nn.Linear(features, hidden), nn.Tanh(), nn.Linear(hidden, 2))


def wrapped(model, sigma=0.1, **options):
    return Posterior(model, prior_data="none", sigma=sigma, **options)


def disturbed(posterior):
    """The posterior, moved away from its prior in every mean and width."""
    with torch.no_grad():
        for parameter in posterior.parameters():
            if parameter.dim():
                parameter.add_(0.4 * torch.randn_like(parameter))
    return posterior


def model_of(forward, **members):
    """A module with these attributes, whose forward is `forward(self, ...)`."""
    model = type("Model", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(model, name, member)
    return model


def _tied():
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    model[2].weight = model[0].weight
    return model


def _batch_norm():
    norm = nn.BatchNorm1d(2)
    norm.running_mean.fill_(0.5)
    return nn.Sequential(norm, nn.Flatten(), nn.Linear(6, 2))


def _vectors(*shape):
    return lambda rows: torch.randn(rows, *shape)


def _tokens(rows):
    return torch.tensor([1, 3, 1, 1]).repeat(rows, 1)


# name: (model, inputs for some rows, whether a draw for each example fits in one pass)
MODELS = {
    "dense": (mlp, _vectors(4), True),
    "head": (lambda: nn.Linear(4, 2), _vectors(4), True),
    "float64": (lambda: mlp().double(), lambda rows: torch.randn(rows, 4).double(), True),
    "reflecting convolution": (
        lambda: nn.Sequential(
            nn.Conv2d(2, 4, 3, 2, 1, groups=2, padding_mode="reflect"),
            nn.GroupNorm(2, 4),
            nn.AdaptiveMaxPool2d(1),
            nn.Flatten(),
        ),
        _vectors(2, 5, 5),
        True,
    ),
    "convolution": (
        lambda: nn.Sequential(nn.Conv1d(1, 2, 2), nn.AdaptiveAvgPool1d(1), nn.Flatten()),
        lambda rows: 1 + torch.rand(rows, 1, 9),
        True,
    ),
    "batch norm": (_batch_norm, _vectors(2, 3), True),
    "layer for each token": (
        lambda: model_of(
            lambda self, x: self.norm(self.fc(x)).mean(1), fc=nn.Linear(3, 3), norm=nn.LayerNorm(3)
        ),
        lambda rows: 1 + torch.rand(rows, 7, 3),
        True,
    ),
    "embedding with repeats": (
        lambda: model_of(lambda self, x: self.table(x).sum(1), table=nn.Embedding(5, 2)),
        _tokens,
        True,
    ),
    "tied weights": (_tied, _vectors(3), False),
    "layer used twice": (
        lambda: model_of(lambda self, x: self.fc(x) + self.fc(x), fc=nn.Linear(3, 2)),
        _vectors(3),
        False,
    ),
    "bare matrix product": (
        lambda: model_of(lambda self, x: x @ self.w, w=nn.Parameter(torch.ones(3, 2))),
        _vectors(3),
        False,
    ),
    "weight read through .data": (
        lambda: model_of(
            lambda self, x: self.fc(x) + functional.linear(x, self.fc.weight.data),
            fc=nn.Linear(3, 2),
        ),
        _vectors(3),
        False,
    ),
    "time first, as long as the batch": (
        lambda: model_of(lambda self, x: self.fc(x.transpose(0, 1)).sum(0), fc=nn.Linear(3, 2)),
        lambda rows: 1 + torch.rand(rows, 7, 3),
        False,
    ),
    "recurrent": (
        lambda: model_of(
            lambda self, x: self.rnn(x)[0][:, -1], rnn=nn.LSTM(3, 2, batch_first=True)
        ),
        _vectors(4, 3),
        False,
    ),
    "attention": (
        lambda: nn.Sequential(nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), nn.Flatten()),
        _vectors(2, 4),
        False,
    ),
}
