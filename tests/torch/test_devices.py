"""Certificates do not depend on the device, nor on the caller's shortcuts in arithmetic."""

import copy

import pytest
import torch
from scipy import stats
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import riskcert
from riskcert import InputError
from riskcert.torch import (
    Loss,
    Posterior,
    certify,
    certify_draw,
    certify_family,
    certify_holdout,
    fit,
    fit_recursive,
    train,
)
from riskcert.torch.data.batch import tensors_in
from tests.torch.zoo import MODELS, halves, mlp, model_of, wrapped

on_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
backends = torch.backends
OPERATORS = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul


def precisions():
    return [operator.fp32_precision for operator in OPERATORS]


@pytest.fixture(autouse=True)
def usual_settings(cpu_by_default):
    yield
    backends.fp32_precision = backends.cudnn.fp32_precision = "none"
    torch.set_float32_matmul_precision("highest")
    backends.cuda.matmul.fp32_precision = backends.mkldnn.matmul.fp32_precision = "none"
    backends.cudnn.allow_tf32 = True


CERTIFIERS = {
    "posterior": lambda model, rows: certify(wrapped(model), rows, draws=20),
    "draw": lambda model, rows: certify_draw(wrapped(model), rows)[1],
    "hold-out": lambda model, rows: certify_holdout(model, rows, prior_data=halves(9)),
    "auc": lambda model, rows: certify_holdout(model, rows, prior_data="none", metrics="auc"),
    "family": lambda model, rows: certify_family(
        lambda: model(rows.tensors[0])[:, 0] > torch.rand((), device="cpu"),
        n=len(rows),
        kl=1,
        draws=9,
    ),
}
every_certifier = pytest.mark.parametrize("certifier", CERTIFIERS.values(), ids=CERTIFIERS)


@every_certifier
@pytest.mark.parametrize(
    "allow",
    [
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(backends.cuda.matmul, "allow_tf32", True),
        lambda: setattr(backends, "fp32_precision", "tf32"),
    ],
)
def test_every_pass_is_in_full_precision_and_the_settings_come_back(certifier, allow):
    met = set()

    def forward(self, x):
        # Models do read the older switches, as this does.
        with backends.cudnn.flags(enabled=True):
            pass
        met.add((*precisions(), torch.is_autocast_enabled("cpu")))
        return self.fc(x)

    allow()
    before = precisions()
    with torch.autocast("cpu"):
        certifier(model_of(forward, fc=nn.Linear(4, 2)), halves(40))
        assert torch.is_autocast_enabled("cpu")
    assert not {"tf32", "bf16", True} & {setting for each in met for setting in each}
    assert met
    assert precisions() == before


def test_the_settings_come_back_after_a_refusal_and_still_follow_the_general_one():
    backends.fp32_precision = "tf32"
    with pytest.raises(InputError, match="out of range"):
        certify_holdout(mlp(), (torch.randn(9, 4), torch.full((9,), 7)), prior_data="none")
    assert backends.cuda.matmul.fp32_precision == "tf32"
    backends.fp32_precision = "ieee"
    assert backends.cuda.matmul.fp32_precision == "ieee"


def test_a_prior_is_trained_under_the_callers_own_settings():
    met = []
    torch.set_float32_matmul_precision("high")
    options = {"prior_data": "none", "epochs": 1, "predictor": "draw"}
    fit(mlp(), halves(40), train_prior=lambda *_: met.append(precisions()[0]), **options)
    assert met == ["tf32"]


@pytest.mark.parametrize("name", ["posterior", "draw", "hold-out", "auc"])
@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=on_cuda)])
def test_another_default_device_changes_nothing(name, device, monkeypatch):
    """A tensor made on the meta device holds no numbers, so any that strays there is noticed."""
    model, rows, seen = mlp(), [(x.tolist(), int(y)) for x, y in halves(40)], halves(9)
    monkeypatch.setattr("secrets.randbits", lambda _: 1)
    monkeypatch.setitem(globals(), "halves", lambda _: seen)
    expected = CERTIFIERS[name](model, rows)
    with torch.device(device):
        assert CERTIFIERS[name](model, rows) == expected


def every_call(device, tmp_path):
    """With the model on `device`, and rows of 64-bit NumPy arrays."""
    inputs, labels = (tensor.cpu() for tensor in halves(300).tensors)
    rows, model = (inputs.double().numpy(), labels.numpy()), mlp().to(device)
    posterior = wrapped(model, [0.2, 0.4], scale="rms")
    train(posterior, rows, 2, checkpoint=tmp_path / "checkpoint")
    posterior.save(tmp_path / "saved")
    posterior = Posterior.load(tmp_path / "saved", mlp().to(device))
    quick = {"prior_data": "none", "epochs": 1}
    drawn, fixed = fit(model, rows, predictor="draw", **quick)
    riskcert.verify(fixed, data=rows, model=drawn)
    assert (fixed.upper < 0.2, drawn[0].weight.device.type) == (True, device)
    tiny = 1e-25 * (1 + torch.rand(300, 1, device="cpu")), labels
    regression = {"loss": Loss.clipped_squared(1), "prior_epochs": 1, "draws": 100, **quick}
    for certificate in (
        certify(posterior, rows, draws=100),
        certify(wrapped(nn.Linear(1, 2, bias=False).to(device)), tiny, draws=100),
        certify_draw(posterior, rows)[1],
        certify_holdout(model, rows, prior_data="none", metrics=["auc", "f1"]),
        fit(nn.Linear(4, 1).to(device), (rows[0], rows[0][:, 0]), **regression)[1],
        fit_recursive(model, rows, stages=2, draws=100, **quick)[1],
    ):
        riskcert.verify(certificate)


@on_cuda
@pytest.mark.parametrize("default", ["cpu", "cuda"])
def test_every_call_works_on_a_gpu(default, tmp_path):
    with torch.device(default):
        every_call("cuda", tmp_path)


@on_cuda
def test_every_call_works_on_a_device_without_64_bit_floats(tmp_path, monkeypatch):
    class LikeMps(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            if any(t.is_cuda and t.dtype == torch.float64 for t in tensors_in(result)):
                raise TypeError("this device has no float64")
            return result

    with LikeMps():
        with pytest.raises(TypeError, match="no float64"):
            certify_holdout(mlp().cuda(), halves(), prior_data="none")
        monkeypatch.setattr("riskcert.torch.devices._WITHOUT_FLOAT64", ("cuda",))
        every_call("cuda", tmp_path)


@on_cuda
@pytest.mark.parametrize("name", MODELS)
def test_a_gpu_finds_the_risk_that_the_cpu_does(name):
    build, inputs, _ = MODELS[name]
    model, rows = build(), (inputs(100), torch.arange(100) % 2)
    options = {"loss": Loss(lambda out, _: out[:, 0] > 0, loss_range=(0, 1)), "draws": 1500}
    here, there = (
        certify(wrapped(each, 0.5), rows, duplicates="independent", **options)
        for each in (model, copy.deepcopy(model).cuda())
    )
    assert there.empirical_risk == pytest.approx(here.empirical_risk, abs=0.07)
    assert there.proofs[0].pairing.block == here.proofs[0].pairing.block


@on_cuda
@pytest.mark.parametrize("convolve", [False, True])
def test_noise_that_tf32_would_round_away_is_counted(convolve):
    """Each output is 256 + sigma·N(0, 256), and TF32 has steps of about 100 sigma."""
    layer = nn.Conv2d(256, 256, 1, bias=False) if convolve else nn.Linear(256, 256, bias=False)
    nn.init.ones_(layer.weight)
    inputs = torch.ones(64, 256, 8, 8) if convolve else torch.ones(64, 64, 256)
    model, sigma = nn.Sequential(layer, nn.Flatten()).cuda(), 1e-5
    torch.set_float32_matmul_precision("high")
    posterior = wrapped(model, sigma)
    if (posterior.sample()(inputs.cuda()) != 256).any():
        pytest.skip("this GPU has no TF32")
    above = Loss(lambda outputs, _: outputs[:, 0] > 256, loss_range=(0, 1))
    options = {"loss": above, "draws": 1000, "duplicates": "independent"}
    risk = certify(posterior, (inputs, torch.zeros(64)), **options).empirical_risk
    # Sums near 256 have steps of 2⁻¹⁵, and the first half step rounds down.
    assert risk == pytest.approx(stats.norm.sf(2**-16 / (16 * sigma)), abs=0.1)


@on_cuda
@pytest.mark.parametrize("frozen", [False, True])
def test_gradients_pass_through_cudnns_recurrent_layers(frozen):
    model = model_of(
        lambda self, x: self.rnn(self.fc(x))[0][:, -1],
        fc=nn.Linear(3, 3),
        rnn=nn.LSTM(3, 2, 2, batch_first=True, dropout=0.5).requires_grad_(not frozen),
    ).cuda()
    inputs = torch.randn(200, 4, 3)
    rows = inputs, (inputs[:, -1, 0] > 0).long()
    riskcert.verify(fit(model, rows, prior_data="none", prior_epochs=1, draws=20)[1])
    posterior = wrapped(model, 0.3)
    train(posterior, rows, 2)
    assert all(shift.abs().sum() > 0 for shift in posterior._shifts)
