"""Networks on made-up images of 28 × 28 pixels in ten classes, and their plain passes."""

import functools
import math
import time

import torch
from scipy.special import rel_entr
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from riskcert.torch import Posterior, train

WHOLE_PASSES = 150_000


def dense():
    hidden = [part for width in (784, 600, 600) for part in (nn.Linear(width, 600), nn.ReLU())]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(600, 10))


def small():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10))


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


def images(seed, n):
    """A pattern for each class, under noise in which the classes overlap."""
    patterns = torch.randn(10, 784, generator=torch.Generator().manual_seed(seed))
    torch.manual_seed(seed + n)
    labels = torch.randint(10, (n,))
    blend = nn.functional.one_hot(labels, 10) + 0.35 * torch.randn(n, 10)
    pixels = torch.randn(n, 784).addmm_(blend, patterns, beta=0.2, alpha=0.2)
    return TensorDataset(pixels.view(n, 1, 28, 28), labels)


def train_plainly(model, rows, epochs):
    optimiser = torch.optim.Adam(model.parameters())
    for _ in range(epochs):
        for pixels, labels in DataLoader(rows, 64, shuffle=True):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(pixels), labels).backward()
            optimiser.step()
    return model.eval()


@functools.cache
def trained(build, seed):
    """The network, and the rows that it saw."""
    seen = images(seed, 2048)
    return train_plainly(build(), seen, epochs=1), seen


@functools.cache
def posterior(build, seed, sigma):
    model, seen = trained(build, seed)
    result = Posterior(model, prior_data=seen, sigma=sigma)
    train(result, images(seed, 256), 1)
    return result


@torch.no_grad()
def forward(model, rows, batch_size):
    for batch in rows.tensors[0].split(batch_size):
        model(batch)


@functools.cache
def best_batch_size(model):
    rows = images(0, 1000)

    def seconds(batch_size):
        start = time.process_time()
        forward(model, rows, batch_size)
        return time.process_time() - start

    return min((32, 64, 256, 1000), key=seconds)


def shortfall(certificate):
    """How many times more draws would give the sampling term of 150,000 whole passes."""
    risk = certificate.empirical_risk
    term = next(part.value for part in certificate.claims[0].parts if part.name == "sampling")
    delta = next(entry.delta for entry in certificate.ledger if entry.key == "sampling")
    # Whole passes give the term t with kl(risk ‖ risk + t) = ln(1/δ)/passes.
    worth = -math.log(delta) / rel_entr([risk, 1 - risk], [risk + term, 1 - risk - term]).sum()
    return max(1.0, WHOLE_PASSES / float(worth))
