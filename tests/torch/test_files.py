"""Saved posteriors."""

from pathlib import Path

import pytest
import torch
from torch import nn
from torch.utils.data import Subset, TensorDataset

from riskcert import InputError
from riskcert.torch import Posterior, certify
from tests.torch.zoo import MODELS, disturbed, halves, mlp, model_of, wrapped

# Written by the first release. Every later one must open it: never write it again.
RELEASED = Path(__file__).parents[1] / "fixtures/released/posterior-0.1.0.safetensors"


def released_model():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Tanh(), nn.Linear(3, 2))


def released_rows():
    """300 points of a lattice. The released prior saw the first 100."""
    index = torch.arange(300)
    inputs = torch.stack([index * 37 % 301, index * 101 % 307], 1) / 64 - 2.25
    return TensorDataset(inputs, (inputs.sum(1) > 0).long())


@pytest.mark.parametrize(
    "path", [RELEASED, RELEASED.parents[1] / "stored_with_version3/posterior.safetensors"]
)
def test_a_released_posterior_opens_with_its_weights_grid_and_prior_rows(path):
    posterior, rows = Posterior.load(path, released_model()), released_rows()
    certificate = certify(posterior, Subset(rows, range(100, 300)))
    assert certificate.kl == pytest.approx(17.826835, rel=1e-5)
    assert certificate.empirical_risk == pytest.approx(0.079, abs=0.015)
    assert (posterior.sigma, certificate.proofs[0].prior_weight) == (0.4, 0.25)
    with pytest.raises(InputError, match="also in prior_data"):
        certify(posterior, Subset(rows, range(99, 300)))


@pytest.mark.parametrize("name", MODELS)
def test_a_posterior_comes_back_on_a_newly_built_model(tmp_path, name):
    build, inputs, _ = MODELS[name]
    saved, path, batch = disturbed(wrapped(build(), [0.1, 0.3])), tmp_path / "saved", inputs(3)
    saved.save(path)
    model = build()
    before = [parameter.clone() for parameter in model.parameters()]
    loaded = Posterior.load(path, model)
    assert (loaded.kl(), loaded.sigma) == (saved.kl(), saved.sigma)
    assert torch.equal(loaded.sample(seed=1)(batch), saved.sample(seed=1)(batch))
    assert all(map(torch.equal, before, model.parameters()))


def holder(memory=(), threshold=0.5, width=2):
    model = model_of(
        lambda self, x: self.fc(x) + self.offset + self.hidden,
        fc=nn.Linear(4, width),
        offset=torch.randn(1),
        memory=list(memory),
        threshold=threshold,
    )
    model.register_buffer("hidden", torch.randn(1), persistent=False)
    return model


def test_state_outside_the_state_dict_is_restored_or_must_match(tmp_path):
    model, path = holder(), tmp_path / "saved"
    wrapped(model).save(path)
    drawn = Posterior.load(path, holder()).sample()
    assert (drawn.offset, drawn.hidden) == (model.offset, model.hidden)
    for other, differs in [
        (holder(memory=[torch.ones(1)]), "memory"),
        (holder(threshold=0.4), "threshold"),
        (holder(width=3), "fc.weight"),
        (mlp(), "0.weight"),
    ]:
        with pytest.raises(InputError, match=f"{differs} differs from the model that was saved"):
            Posterior.load(path, other)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-9],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"[0.1]", b"[0.9]"),
        lambda content: content.replace(b"posterior 1", b"posterior 9"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    path = tmp_path / "saved"
    Posterior(mlp(), prior_data=halves(), sigma=0.1).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="Cannot read"):
        Posterior.load(path, mlp())
