"""The hash names what runs."""

import io

import pytest
import torch
from torch import nn
from torch.nn import functional

import riskcert
from riskcert.torch import certify, certify_holdout
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.network import Network
from tests.torch.zoo import halves, mlp, model_of, on_the_cpu, wrapped

# Dynamic quantisation has no kernels for a GPU.
pytestmark = [on_the_cpu, pytest.mark.filterwarnings("ignore:.*(quantiz|deprecated)")]


def hash_of(build, seed=0):
    torch.manual_seed(seed)
    return model_hash(Network(build()))


def quantised(model):
    return torch.ao.quantization.quantize_dynamic(model, {nn.Linear, nn.LSTM})


def with_step(step):
    model = model_of(torch.no_grad()(lambda self, x: self.step(self.fc(x))), fc=nn.Linear(4, 2))
    type(model).step = step
    return model


def reloaded(script):
    torch.jit.save(script, saved := io.BytesIO())
    return torch.jit.load(io.BytesIO(saved.getvalue()))


def test_equal_weights_in_different_architectures_have_different_hashes():
    builds = [
        *(
            lambda layer=layer: nn.Sequential(nn.Linear(4, 2), layer)
            for layer in (nn.ReLU(), nn.Tanh(), nn.LeakyReLU(0.1), nn.LeakyReLU(0.2))
        ),
        lambda: model_of(lambda self, x: functional.relu(self.fc(x)), fc=nn.Linear(4, 2)),
        lambda: model_of(lambda self, x: functional.tanh(self.fc(x)), fc=nn.Linear(4, 2)),
        lambda: model_of(lambda self, x: self.fc(x * 2), fc=nn.Linear(4, 2)),
        lambda: model_of(lambda self, x: self.fc(x * 3), fc=nn.Linear(4, 2)),
        lambda: with_step(lambda self, x: x.relu()),
        lambda: with_step(lambda self, x: x.tanh()),
        *(
            lambda f=f: model_of(lambda self, x: self.f(self.fc(x)), fc=nn.Linear(4, 2), f=f)
            for f in (torch.relu, torch.tanh)
        ),
    ]
    hashes = list(map(hash_of, builds))
    assert len(set(hashes)) == len(builds)
    assert hashes == list(map(hash_of, builds))


EXPORTS = {
    "script": torch.jit.script,
    "trace": lambda model: torch.jit.trace(model, torch.ones(3, 1, 6)),
    "frozen": lambda model: torch.jit.freeze(torch.jit.script(model)),
    "quantised": lambda model: torch.jit.script(quantised(model)),
    "part": lambda model: nn.Sequential(torch.jit.script(model)),
    "fx": torch.fx.symbolic_trace,
}


@pytest.mark.parametrize("form", EXPORTS)
def test_an_exported_model_is_known_by_its_operators_and_weights(form):
    def build(layer):
        layers = nn.Conv1d(1, 2, 3, 2), layer, nn.Flatten(), nn.Linear(4, 2)
        return EXPORTS[form](nn.Sequential(*layers).eval())

    layers = nn.ReLU(), nn.Tanh(), nn.LeakyReLU(0.1), nn.LeakyReLU(0.2)
    hashes = [hash_of(lambda layer=layer: build(layer)) for layer in layers]
    assert len({*hashes, hash_of(lambda: build(nn.ReLU()), seed=1)}) == 5
    again = reloaded if form not in ("part", "fx") else lambda model: model
    assert hash_of(lambda: again(build(nn.ReLU()))) == hashes[0]


@pytest.mark.parametrize("build", [mlp, lambda: nn.Sequential(nn.LSTM(4, 2))])
def test_packed_weights_are_hashed(build):
    first, again, other = (hash_of(lambda: quantised(build()), seed) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("export", [lambda model: model, torch.jit.script])
def test_a_dynamically_quantised_model_is_certified_one_row_at_a_time(export):
    model = export(quantised(nn.Sequential(nn.Linear(4, 2, False))))
    inputs, labels = halves(60).tensors
    # In a batch, this row would coarsen all the others.
    inputs[7] *= 1000
    errors = sum(model(x[None]).argmax() != y for x, y in zip(inputs, labels, strict=True)).item()
    assert errors != (model(inputs).argmax(1) != labels).sum()
    certificate = certify_holdout(model, (inputs, labels), prior_data="none", batch_size=60)
    assert certificate.empirical_risk == pytest.approx(errors / 60)
    assert any("one row at a time" in text for text in riskcert.verify(certificate).declared)


def test_a_random_head_on_a_quantised_body_is_sampled_one_row_at_a_time():
    model, (inputs, labels) = nn.Sequential(quantised(mlp()), nn.Linear(2, 2)), halves(30).tensors
    errors = sum(model(x[None]).argmax() != y for x, y in zip(inputs, labels, strict=True)).item()
    certificate = certify(wrapped(model), (inputs, labels), draws=100)
    assert certificate.proofs[0].pairing.reference == pytest.approx(errors / 30)
