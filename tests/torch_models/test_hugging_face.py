"""Hugging Face architectures, built small from their configurations: nothing is downloaded."""

import pytest
import torch
from torch_models.zoo import wrapped

import riskcert
from riskcert.torch import Posterior, certify, certify_draw, train

transformers = pytest.importorskip("transformers")


def bert():
    config = transformers.DistilBertConfig(
        vocab_size=30, dim=8, n_layers=1, n_heads=2, hidden_dim=8, max_position_embeddings=8
    )
    return transformers.DistilBertForSequenceClassification(config)


@pytest.mark.parametrize(
    ("random", "block"), [("classifier", 1), ("*.attention.q_lin", 1), (None, 2)]
)
def test_a_text_classifier_trains_saves_and_certifies(tmp_path, random, block):
    rows = [
        {
            "input_ids": torch.randint(30, (6,)).tolist(),
            "attention_mask": [1] * (6 - index % 3) + [0] * (index % 3),
            "label": index % 2,
        }
        for index in range(40)
    ]
    posterior = wrapped(bert(), random=random)
    train(posterior, rows, 2)
    posterior.save(tmp_path / "saved")
    posterior = Posterior.load(tmp_path / "saved", bert())
    certificate = certify(posterior, rows, draws=20, attempts=2)
    riskcert.verify(certificate)
    assert certificate.proofs[0].sampling.block == block
    assert certificate.kl > 0
    model, _ = certify_draw(posterior, rows, attempts=2)
    assert model(input_ids=torch.ones(1, 6).long()).logits.shape == (1, 2)
