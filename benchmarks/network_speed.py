"""The time to certify with the sampling term of 150,000 whole-sample draws, and its memory.

    python benchmarks/network_speed.py FOLDER

FOLDER holds Fashion-MNIST's idx files. Each whole-sample draw costs at least one plain forward pass
over the rows, so the baseline is 150,000 times the best of several such passes. The time of
`certify` is that of the whole call, with its hashes and checks. All times are on one thread.
"""

import argparse
import multiprocessing
import resource
import time
import warnings

import torch
from fashion_mnist_parts import images
from torch import nn
from torch.utils.data import Dataset, Subset

from riskcert.torch import Posterior, certify, train

DRAWS, ROWS = 150_000, 30_000


def dense():
    hidden = [part for width in (784, 600, 600) for part in (nn.Linear(width, 600), nn.ReLU())]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(600, 10))


def convolutional():
    body = [nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*body, nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def speed(build, rows, target, repeats):
    model = build().eval()
    posterior = Posterior(model, prior_data="none")
    train(posterior, Subset(rows, range(1000)), 1)

    @torch.no_grad()
    def forward(size):
        for batch in rows.tensors[0][:ROWS].split(size):
            model(batch)

    def sample():
        certificate = certify(posterior, Subset(rows, range(ROWS)), draws=DRAWS)
        sampling = certificate.proofs[0].sampling
        assert sampling.passes * ROWS / sampling.block >= DRAWS

    plain = min(seconds(lambda size=size: forward(size)) for size in (32, 256, 1000))
    ours = min(seconds(sample) for _ in range(repeats))
    print(
        f"{build.__name__:14} forward pass {plain:5.2f} s   certify {ours:6.2f} s   "
        f"{DRAWS * plain / ours:6,.0f} times faster (target {target:,})",
        flush=True,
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    # First, while this process is small: a child starts from its parent's peak.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for n, draws in ((ROWS, DRAWS), (ROWS, 20 * DRAWS), (10 * ROWS, DRAWS)):
            peak = pool.apply(peak_megabytes, (n, draws))
            print(f"{n:7,} rows, {draws:9,} draws: peak memory {peak:.0f} MB", flush=True)

    warnings.filterwarnings("ignore", "These rows have now had")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = images(folder, "train")
    speed(dense, rows, 10_000, repeats=3)
    speed(convolutional, rows, 4_000, repeats=1)


if __name__ == "__main__":
    main()
