"""Fine-tune the head of a pretrained ResNet-50 on handwritten digits, and certify it.

Needs the torch and sklearn extras, and `pip install transformers`. The first run downloads the
model (100 MB). The digits are scikit-learn's copy of a UCI data set by Alpaydin and Kaynak.
"""

import torch
from sklearn.datasets import load_digits
from sklearn.utils import shuffle
from torch.nn import functional
from transformers import AutoModelForImageClassification

from riskcert.torch import fit

digits = load_digits()
# They are stored in runs from 0 to 9, and a row's position should say nothing of its label.
pixels, labels = shuffle(digits.images, digits.target, random_state=0)
small = torch.tensor(pixels / 8 - 1, dtype=torch.float32).unsqueeze(1)
images = functional.interpolate(small, size=64, mode="bilinear").expand(-1, 3, -1, -1)
rows = [
    {"pixel_values": image, "labels": label} for image, label in zip(images, labels, strict=True)
]

torch.manual_seed(0)
model = AutoModelForImageClassification.from_pretrained(
    "microsoft/resnet-50", num_labels=10, ignore_mismatched_sizes=True
)
# Only the head is trained and made random. ImageNet holds none of these rows.
model.resnet.requires_grad_(False)
# Three settings were tried on these rows, so each gets a third of delta.
posterior, certificate = fit(model, rows, prior_data="none", prior_epochs=3, attempts=3)
print(posterior)
print(certificate)
