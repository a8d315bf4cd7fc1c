"""Certify a small network on scikit-learn's handwritten digits, in one call and a few seconds.

Needs the torch and sklearn extras.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn

from riskcert.torch import fit

pixels, labels = load_digits(return_X_y=True)
rows = torch.tensor(pixels / 16, dtype=torch.float32), torch.tensor(labels)

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
posterior, certificate = fit(model, rows, prior_data="none")
print(certificate)
