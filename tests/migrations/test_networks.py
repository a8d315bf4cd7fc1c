"""Posteriors that earlier releases pickled, and certificates with their hash of a model."""

import pickle

import pytest
from msgspec.structs import replace

import riskcert

torch = pytest.importorskip("torch")


def test_a_pickle_with_former_modules_and_fewer_attributes_is_certified_alike():
    from riskcert.torch import certify
    from tests.torch.zoo import disturbed, halves, mlp, wrapped

    posterior, rows = disturbed(wrapped(mlp())), halves(20)
    expected = certify(posterior, rows, draws=1)
    del posterior._scales, posterior._network.outputs
    saved = pickle.dumps(posterior, protocol=2)
    former = saved.replace(b"data.identity\n", b"identity\n").replace(
        b"model.network\n", b"network\n"
    )
    assert len(former) == len(saved) - len("data.model.")
    found = certify(pickle.loads(former), rows, draws=1)
    assert (found.model_hash, found.kl) == (expected.model_hash, expected.kl)


def test_a_model_is_known_by_its_weights_alone_where_the_certificate_does_so():
    from riskcert.torch import certify_holdout
    from riskcert.torch.model.network import weights_sha256
    from tests.torch.zoo import halves, mlp

    model, rows = mlp(), halves(20)
    certificate = certify_holdout(model, rows, prior_data="none")
    former = replace(certificate, model_hash=f"weights-v1:{weights_sha256(model)}")
    riskcert.verify(former, data=rows, model=model)
    with pytest.raises(riskcert.VerificationError, match="model's hash"):
        riskcert.verify(former, data=rows, model=mlp())
