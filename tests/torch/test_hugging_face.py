"""Hugging Face architectures, built small from their configurations: nothing is downloaded."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import riskcert
from riskcert import InputError
from riskcert.torch import Loss, Posterior, certify, certify_draw, certify_holdout, fit, train
from riskcert.torch.model.hashing import model_hash
from riskcert.torch.model.network import Network
from tests.torch.zoo import model_of, on_the_cpu, wrapped

transformers = pytest.importorskip("transformers")


def bert():
    config = transformers.DistilBertConfig(
        vocab_size=30, dim=8, n_layers=1, n_heads=2, hidden_dim=8, max_position_embeddings=8
    )
    return transformers.DistilBertForSequenceClassification(config)


@pytest.mark.parametrize(
    ("random", "block"), [("classifier", 1), ("*.attention.q_lin", 1), (None, 8)]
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
    assert certificate.proofs[0].pairing.block == block
    assert certificate.kl > 0
    model, _ = certify_draw(posterior, rows, attempts=2)
    assert model(input_ids=torch.ones(1, 6).long()).logits.shape == (1, 2)


def texts(n=40):
    lengths = torch.randint(3, 9, (n,)).tolist()
    tokens = [torch.randint(1, 30, (length,)).tolist() for length in lengths]
    return [{"input_ids": each, "label": each[0] % 2} for each in tokens]


def tokenizer(side="right"):
    from tokenizers import Tokenizer, models

    words = Tokenizer(models.WordLevel({str(index): index for index in range(30)}, "1"))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="0",
        padding_side=side,
        model_input_names=["input_ids", "attention_mask"],
    )


def padded(rows, side="right"):
    return DataLoader(rows, collate_fn=transformers.DataCollatorWithPadding(tokenizer(side)))


def test_ragged_rows_are_scored_and_hashed_as_if_each_were_alone():
    model, rows = bert().eval(), texts()
    model.classifier.bias.data -= model(torch.tensor([rows[0]["input_ids"]])).logits[0]
    chance = Loss(lambda out, _: out[:, 0].mul(1000).sigmoid(), loss_range=(0, 1))
    alone = [chance(model(torch.tensor([row["input_ids"]])).logits, [0]).item() for row in rows]
    first, second = (
        certify_holdout(model, padded(some), prior_data="none", loss=chance, **options)
        for some, options in (
            (rows, {"attempts": 2}),
            (rows[::-1], {"attempts": 2, "batch_size": 3}),
        )
    )
    assert first.empirical_risk == pytest.approx(sum(alone) / 40, abs=1e-5)
    assert first.data_hash == second.data_hash
    with pytest.raises(InputError, match="also in prior_data"):
        certify_holdout(model, padded(copy.deepcopy(rows[10:])), prior_data=padded(rows[:30]))


@pytest.mark.parametrize("use", [certify, certify_draw])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (texts, r"DataLoader\(rows, collate_fn"),
        (lambda: padded(texts(), "left"), "pad on the right"),
        (lambda: padded([{"text": "hi", **row} for row in texts()]), "Remove the columns"),
        (
            lambda: DataLoader(texts(), collate_fn=lambda rows: padded([]).collate_fn(rows[:1])),
            "must not drop",
        ),
    ],
)
def test_rows_that_cannot_be_padded_safely_get_a_clear_error(use, rows, message):
    with pytest.raises(InputError, match=message):
        use(wrapped(bert(), random="classifier"), rows())


@on_the_cpu
def test_large_ragged_rows_run_alone_but_are_still_tried_together(monkeypatch):
    monkeypatch.setattr("riskcert.torch.model.inputs._BYTES_ON_A_CPU", 1)
    model, rows, sizes = bert(), texts(), []
    rows[:2] = [{"input_ids": [1, 2], "label": 0}, {"input_ids": [3, 4, 5, 6, 7], "label": 1}]
    with nn.modules.module.register_module_forward_hook(
        lambda layer, _, out: sizes.append(len(out.logits)) if type(layer) is type(model) else None
    ):
        certify_holdout(model, padded(rows), prior_data="none")
    assert sizes[-40:] == [1] * 40
    with pytest.raises(InputError, match="pad on the right"):
        certify_holdout(model, padded(rows, "left"), prior_data="none")


def gpt():
    config = transformers.GPT2Config(vocab_size=30, n_embd=8, n_layer=1, n_head=2, n_positions=8)
    return transformers.GPT2LMHeadModel(config).eval()


def documents(n=20):
    rows = [{"input_ids": row["input_ids"]} for row in texts(n)]
    collator = transformers.DataCollatorForLanguageModeling(tokenizer(), mlm=False)
    return DataLoader(rows, collate_fn=collator)


def test_the_log_loss_is_the_smoothed_mean_over_each_documents_own_tokens():
    model, loader, means = gpt(), documents(), []
    model.lm_head.weight.data *= 50
    for row in loader.dataset:
        tokens = row["input_ids"]
        chances = model(torch.tensor([tokens])).logits[0].double().softmax(1).tolist()
        each = [-math.log(0.9 * p[t] + 0.1 / 30) for p, t in zip(chances, tokens[1:], strict=False)]
        means.append(sum(each) / len(each))
    loss = Loss.next_token(30, alpha=0.1)
    certificate = certify_holdout(model, loader, prior_data="none", loss=loss)
    (claim,) = riskcert.verify(certificate).certificate.claims
    assert claim.empirical_risk == pytest.approx(sum(means) / 20, rel=1e-5)
    assert (claim.unit, claim.scale.high) == ("document", pytest.approx(math.log(300)))


def test_a_language_model_is_fitted_with_all_its_weights_random():
    options = {"loss": Loss.next_token(30), "prior_epochs": 1, "epochs": 1, "draws": 10}
    _, certificate = fit(gpt(), documents(60), prior_data="none", **options)
    assert 3 < riskcert.verify(certificate).certificate.upper < math.log(3000)


@pytest.mark.parametrize(
    ("labels", "message"), [([[1, -100]], "no token to predict"), ([[1, 4]], "out of range")]
)
def test_a_document_that_cannot_be_scored_is_refused(labels, message):
    with pytest.raises(InputError, match=message):
        Loss.next_token(4)(torch.zeros(1, 2, 4), torch.tensor(labels))


def test_a_model_that_sees_the_token_to_come_is_refused():
    tokens, loss = torch.randint(30, (20, 6)), Loss.next_token(30)
    config = bert().config
    config.initializer_range = 1.0
    copier = model_of(lambda _, x: 20.0 * nn.functional.one_hot(x.roll(-1, 1), 30))
    for model in (copier, transformers.DistilBertForMaskedLM(config)):
        with pytest.raises(InputError, match="needs a causal model"):
            certify_holdout(model, (tokens, tokens), prior_data="none", loss=loss)
    with pytest.raises(InputError, match="needs a causal model"):
        certify(wrapped(model), (tokens, tokens), loss=loss)


def test_labels_that_were_shifted_already_are_refused_and_a_masked_prompt_is_not():
    tokens, loss = torch.randint(30, (20, 7)), Loss.next_token(30)
    with pytest.raises(InputError, match="moves them itself"):
        certify_holdout(gpt(), (tokens[:, :-1], tokens[:, 1:]), prior_data="none", loss=loss)
    answers = tokens.index_fill(1, torch.arange(4), -100)
    assert certify_holdout(gpt(), (tokens, answers), prior_data="none", loss=loss).n == 20


def test_an_adapter_is_trained_by_trainer_on_a_dataset_and_known_again_when_reloaded(tmp_path):
    peft, datasets = pytest.importorskip("peft"), pytest.importorskip("datasets")
    bert().distilbert.save_pretrained(tmp_path / "base")
    loader = padded(datasets.Dataset.from_list(texts(80)))

    def base():
        # Its classifier is new each time, and the adapter replaces it.
        return transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "base")

    def adapted():
        replaced = {"target_modules": ["q_lin"], "modules_to_save": ["pre_classifier"]}
        return peft.get_peft_model(base(), peft.LoraConfig(task_type="SEQ_CLS", r=2, **replaced))

    def train_prior(model, rows):
        options = {"max_steps": 2, "report_to": [], "save_strategy": "no", "use_cpu": True}
        settings = transformers.TrainingArguments(tmp_path, **options)
        transformers.Trainer(model, settings, loader.collate_fn, rows).train()

    options = {"prior_data": "none", "train_prior": train_prior, "epochs": 1, "attempts": 2}
    posterior, certificate = fit(adapted(), loader, draws=30, **options)
    riskcert.verify(certificate)
    posterior.save(tmp_path / "posterior")
    assert Posterior.load(tmp_path / "posterior", adapted()).kl() == posterior.kl()

    model, certificate = fit(adapted(), loader, predictor="draw", **options)
    model.save_pretrained(tmp_path / "adapter")
    reloaded = peft.PeftModel.from_pretrained(base(), tmp_path / "adapter")
    reloaded.load_adapter(tmp_path / "adapter", "idle")
    assert model_hash(Network(reloaded)) == certificate.model_hash
    with reloaded.disable_adapter():
        assert model_hash(Network(reloaded)) != certificate.model_hash
    reloaded.base_model.model.distilbert.transformer.layer[0].attention.q_lin.scale_layer(2)
    assert model_hash(Network(reloaded)) != certificate.model_hash
