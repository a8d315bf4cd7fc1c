"""The time to certify a network, in plain forward passes over its rows, and the memory.

    python benchmarks/network_speed.py FOLDER [sampling] [hold-out] [memory] [--text FILE]

FOLDER holds Fashion-MNIST's idx files. With FILE, a CSV with a column `text`, the hold-out is also
timed on distilgpt2. The plain pass is the best of several batch sizes, and the time of a certifying
call is that of the whole call, with its hashes and checks. All times are on one thread.
"""

import argparse
import math
import multiprocessing
import resource
import time

import polars as pl
import torch
from fashion_mnist_parts import images, train_plainly
from scipy.special import rel_entr
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset

import riskcert
from riskcert.torch import Loss, Posterior, certify, certify_holdout, train

DRAWS, ROWS = 150_000, 30_000


def dense():
    hidden = [part for width in (784, 600, 600) for part in (nn.Linear(width, 600), nn.ReLU())]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(600, 10))


def convolutional():
    body = [nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*body, nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))


class Transformer(nn.Module):
    """Two layers of attention over an image's 28 lines."""

    def __init__(self):
        super().__init__()
        self.embed, self.places = nn.Linear(28, 64), nn.Parameter(torch.randn(28, 64) / 4)
        layer = nn.TransformerEncoderLayer(64, 4, 128, 0.0, batch_first=True)
        self.encoder, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(64, 10)

    def forward(self, pixels):
        return self.head(self.encoder(self.embed(pixels[:, 0]) + self.places).mean(1))


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


@torch.no_grad()
def plain_pass(model, pixels):
    """The best batch size is found on a tenth of the rows, and then timed on all of them."""

    def forward(rows, size):
        return timed(lambda: [model(batch).shape for batch in rows.split(size)])[0]

    size = min((32, 64, 256, 1000), key=lambda size: forward(pixels[: len(pixels) // 10], size))
    return forward(pixels, size)


def pretrained(build, rows, count):
    model, seen = build(), Subset(rows, range(ROWS, ROWS + count))
    train_plainly(model, seen, epochs=1, learning_rate=3e-3, decay=0.05)
    return model, seen


def sampling(build, rows, count, sigmas):
    (model, seen), sample = pretrained(build, rows, count), Subset(rows, range(ROWS))
    plain = plain_pass(model, rows.tensors[0][:ROWS])
    for sigma in sigmas:
        posterior = Posterior(model, prior_data=seen, sigma=sigma)
        train(posterior, Subset(rows, range(1000)), 1)
        ours, certificate = timed(lambda: certify(posterior, sample))  # noqa: B023
        riskcert.verify(certificate)
        pairing, risk = certificate.proofs[0].pairing, certificate.empirical_risk
        term = next(part.value for part in certificate.claims[0].parts if part.name == "sampling")
        delta = next(entry.delta for entry in certificate.ledger if entry.key == "sampling")
        # Whole-sample draws give the term t with kl(risk ‖ risk + t) = ln(1/δ)/draws.
        worth = -math.log(delta) / rel_entr([risk, 1 - risk], [risk + term, 1 - risk - term]).sum()
        print(
            f"{build.__name__:14} sigma {sigma:<6} risk {risk:.3f}  plain {plain:5.2f} s  certify "
            f"{ours / plain:4.1f} passes  {pairing.draws:7,} draws  term {term:.5f}, as from "
            f"{worth:7,.0f} whole draws: {min(worth, DRAWS) * plain / ours:6,.0f} times faster",
            flush=True,
        )


def report_holdout(name, plain, certify_it):
    ours = timed(certify_it)[0]
    print(f"{name:14} plain {plain:5.2f} s  certify_holdout {ours / plain:4.2f} passes", flush=True)


def holdout(build, rows):
    model, sample = build().eval(), Subset(rows, range(ROWS))
    plain = plain_pass(model, rows.tensors[0][:ROWS])
    report_holdout(build.__name__, plain, lambda: certify_holdout(model, sample, prior_data="none"))


def language_model(path, documents=400):
    from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling

    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2", pad_token="<|endoftext|>")
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    rows = [tokenizer(text) for text in pl.read_csv(path)["text"][:documents]]
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)

    @torch.no_grad()
    def forward(rows, size):
        batches = DataLoader(rows, size, collate_fn=collator)
        inputs = ({"input_ids": b.input_ids, "attention_mask": b.attention_mask} for b in batches)
        return timed(lambda: [model(**each).logits.shape for each in inputs])[0]

    size = min((1, 4, 16), key=lambda size: forward(rows[:32], size))
    loader, loss = DataLoader(rows, collate_fn=collator), Loss.next_token(len(tokenizer))
    plain = forward(rows, size)
    report_holdout(
        "distilgpt2", plain, lambda: certify_holdout(model, loader, prior_data="none", loss=loss)
    )


class Generated(Dataset):
    """Rows that are made when they are asked for, so that they take no memory themselves."""

    def __init__(self, n):
        self.n, self.image = n, torch.rand(784)

    def __len__(self):
        return self.n

    def __getitem__(self, index):
        return self.image + index / self.n, index % 10


def peak_megabytes(n, draws):
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10))
    certify(Posterior(model, prior_data="none"), Generated(n), draws=draws)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for n, draws in ((ROWS, DRAWS), (ROWS, 20 * DRAWS), (10 * ROWS, DRAWS)):
            peak = pool.apply(peak_megabytes, (n, draws))
            print(f"{n:7,} rows, {draws:9,} draws: peak memory {peak:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("parts", nargs="*", default=["memory", "sampling", "hold-out"])
    parser.add_argument("--text")
    arguments = parser.parse_args()
    # First, while this process is small: a child starts from its parent's peak.
    if "memory" in arguments.parts:
        memory()

    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = images(arguments.folder, "train")
    if "sampling" in arguments.parts:
        sampling(dense, rows, 30_000, (0.005, 0.03))
        sampling(convolutional, rows, 6000, (0.005, 0.03))
        sampling(Transformer, rows, 15_000, (0.005,))
    if "hold-out" in arguments.parts:
        holdout(dense, rows)
        holdout(convolutional, rows)
        if arguments.text:
            language_model(arguments.text)


if __name__ == "__main__":
    main()
