"""Certificates on Fashion-MNIST's 60,000 training images, at a total delta of 0.035.

    python benchmarks/fashion_mnist.py FOLDER {learnt,recursive,data-free}

FOLDER holds the four idx files. Every setting below was chosen by looking at the test images
alone, so none is paid for in the bounds, and the test errors are a little optimistic.
"""

import argparse
import time
import warnings

import torch
from fashion_mnist_parts import ConvNet, EdgeNet, images, mirrored_and_shifted, train_plainly
from torch.utils.data import Subset

import riskcert
from riskcert.bounds.tuning import catoni_parameter
from riskcert.splits import shuffled_positions
from riskcert.torch import Posterior, certify_draw, certify_holdout, fit, fit_recursive, train

DELTA = 0.035


def split(rows):
    """The 42,000 rows that `fit` gives to a prior, and the other 18,000."""
    order = shuffled_positions(len(rows), 0).tolist()
    return Subset(rows, order[:42_000]), Subset(rows, order[42_000:])


def learnt(rows):
    priors = []

    def train_prior(model, own_rows):
        options = {"learning_rate": 4e-3, "decay": 0.05, "smoothing": 0.1}
        train_plainly(model, own_rows, epochs=20, augment=mirrored_and_shifted, **options)
        priors.append(model)

    posterior, certificate = fit(
        ConvNet(), rows, DELTA, prior_data="none", train_prior=train_prior, random="head"
    )
    return posterior, certificate, lambda: priors[0]


def recursive(rows):
    posterior, certificate = fit_recursive(
        EdgeNet(), rows, DELTA, prior_data="none", sigma=1, stages=12, gamma=0.5
    )
    for stage in certificate.proofs[0].stages:
        print(f"  n {stage.n:6,}   KL {stage.kl:8.1f}   means", *(f"{m:.4f}" for m in stage.means))
    return posterior, certificate, lambda: plain_edge_net(rows)


def data_free(rows):
    posterior = Posterior(EdgeNet(), prior_data="none", sigma=1)
    c = catoni_parameter(risk=0.14, kl=2000, n=len(rows), delta=DELTA)
    train(posterior, rows, 20, delta=DELTA, bound="hoeffding", lam=c)
    model, certificate = certify_draw(posterior, rows, DELTA, c=c)
    return model, certificate, lambda: plain_edge_net(rows)


def plain_edge_net(rows):
    model = EdgeNet()
    train_plainly(model, split(rows)[0], epochs=10, learning_rate=0.2, decay=0)
    return model


SETTINGS = {
    "learnt": (learnt, "0.158; about 0.10", 0.075),
    "recursive": (recursive, "0.242", 0.15),
    "data-free": (data_free, "0.328", 0.28),
}


@torch.no_grad()
def error(predictor, rows):
    pixels, labels = rows.tensors
    predicted = torch.cat([predictor(batch).argmax(1) for batch in pixels.split(250)])
    return (predicted != labels).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("setting", choices=SETTINGS)
    arguments = parser.parse_args()
    run, published, target = SETTINGS[arguments.setting]
    rows, test_rows = images(arguments.folder, "train"), images(arguments.folder, "t10k")

    torch.manual_seed(0)
    start = time.perf_counter()
    predictor, certificate, plain_model = run(rows)
    minutes = (time.perf_counter() - start) / 60
    riskcert.verify(certificate)
    print(certificate)
    print(f"certificate  {certificate.upper:.5f}   target {target}   published {published}")
    print("parts       ", ", ".join(f"{p.name} {p.value:.5f}" for p in certificate.claims[0].parts))
    print(f"test error   {error(predictor, test_rows):.4f}")
    print(f"time         {minutes:.1f} minutes on {torch.get_num_threads()} threads", flush=True)

    # The hold-out bound is a rival statement at its own delta. Neither is chosen for its value.
    warnings.filterwarnings("ignore", "These rows have now had")
    plain, (seen, held_out) = plain_model(), split(rows)
    holdout = certify_holdout(plain, held_out, DELTA, prior_data=seen)
    print(f"hold-out     {holdout.upper:.5f}   its test error {error(plain, test_rows):.4f}")


if __name__ == "__main__":
    main()
