"""verify(certificate, data=, model=) for fixed networks."""

import pytest
import torch
from msgspec.structs import replace
from torch import nn

import riskcert
from riskcert import InputError, VerificationError
from riskcert.torch import Loss, certify, certify_draw, certify_holdout, fit
from tests.torch.zoo import halves, mlp, wrapped


def held_out(rows):
    return (model := mlp()), certify_holdout(model, rows, prior_data="none")


def fitted(rows):
    return fit(mlp(), rows, prior_data="none", predictor="draw", prior_epochs=1, epochs=1)


@pytest.mark.parametrize(
    "issue", [held_out, fitted, lambda rows: certify_draw(wrapped(mlp()), rows)]
)
def test_this_network_on_these_rows_verifies_and_no_other(issue):
    X, y = halves(200).tensors
    model, certificate = issue((X, y))
    assert (
        "running the model" in riskcert.verify(certificate, data=(X, y), model=model).recomputed[-1]
    )
    with pytest.raises(VerificationError, match="model's hash"):
        riskcert.verify(certificate, data=(X, y), model=mlp())
    with pytest.raises(VerificationError, match="data's hash"):
        riskcert.verify(certificate, data=(X, 1 - y), model=model)
    _, invented = issue((X, torch.zeros_like(y)))
    forged = replace(invented, data_hash=certificate.data_hash, model_hash=certificate.model_hash)
    with pytest.raises(VerificationError, match="give"):
        riskcert.verify(forged, data=(X, y), model=model)


def test_another_loss_is_given_with_the_network():
    model, loss, rows = (
        nn.Linear(4, 1),
        Loss.clipped_squared(2),
        (torch.randn(99, 4), torch.randn(99)),
    )
    certificate = certify_holdout(model, rows, prior_data="none", loss=loss)
    riskcert.verify(certificate, data=rows, model=(model, loss))
    with pytest.raises(InputError, match=r"model=\(network, loss\)"):
        riskcert.verify(certificate, data=rows, model=model)


def test_a_randomised_network_cannot_be_run_again():
    posterior, rows = wrapped(mlp()), halves(50)
    with pytest.raises(InputError, match="random weights"):
        riskcert.verify(certify(posterior, rows, draws=50), data=rows, model=posterior)
