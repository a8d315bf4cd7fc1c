"""The data, networks and plain training that the Fashion-MNIST benchmarks share."""

import gzip
import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


def images(folder, part):
    """`part` is "train" or "t10k". Pixels lie in [0, 1]."""

    def numbers(kind, header):
        content = gzip.decompress((Path(folder) / f"{part}-{kind}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header))

    pixels = numbers("images-idx3", 16).view(-1, 1, 28, 28)
    return TensorDataset(pixels / 255, numbers("labels-idx1", 8).long())


class ConvNet(nn.Module):
    """Four convolutions and a linear head. In eval mode it also looks at the mirror image."""

    def __init__(self):
        super().__init__()

        def layer(inputs, outputs, pool):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            pooling = [nn.MaxPool2d(2)] if pool else []
            return [convolution, *pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]

        self.body = nn.Sequential(
            *layer(1, 32, pool=True),
            *layer(32, 64, pool=True),
            *layer(64, 64, pool=False),
            *layer(64, 128, pool=True),
            nn.Flatten(),
            nn.Dropout(0.2),
        ).to(memory_format=torch.channels_last)
        self.head = nn.Linear(128 * 3 * 3, 10)

    def forward(self, pixels):
        features = self.body(pixels)
        if not self.training:
            features = (features + self.body(pixels.flip(3))) / 2
        return self.head(features)


class EdgeFeatures(nn.Module):
    """1,020 fixed features for a linear head: edges, spots and brightness.

    Each map has its local mean taken off, since what all images share only adds noise to the head.
    """

    def __init__(self):
        super().__init__()
        angles = (torch.arange(6) * math.pi / 6).view(1, -1, 1, 1)
        self.register_buffer("directions", torch.stack([angles.cos(), angles.sin()]))

    def forward(self, pixels):
        grey = pixels.sqrt()
        contrast = grey - functional.avg_pool2d(grey, 3, 1, 1)
        spots = functional.avg_pool2d(torch.cat([contrast, -contrast], 1).relu(), 3, 2).sqrt()
        parts = [
            _centred(self._edges(grey), 3, 0.5),
            0.6 * _centred(spots, 5, 0.9),
            0.4 * _centred(functional.avg_pool2d(grey, 2), 5, 0.9),
        ]
        return functional.normalize(torch.cat(parts, 1))

    def _edges(self, grey):
        padded = functional.pad(grey, (1, 1, 1, 1))
        across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
        down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
        strength = torch.hypot(across, down)
        alignment = (across * self.directions[0] + down * self.directions[1]) / (strength + 1e-6)
        cells = functional.avg_pool2d(strength * alignment.square().square(), 4, 3).sqrt()
        cells = cells / (cells.square().mean(1, keepdim=True).sqrt() + 0.1)
        return cells - 0.8 * cells.mean(1, keepdim=True)


def edge_features(rows):
    pixels, labels = rows.tensors
    return TensorDataset(torch.cat([EdgeFeatures()(part) for part in pixels.split(100)]), labels)


def zero_head():
    head = nn.Linear(1020, 10, bias=False)
    nn.init.zeros_(head.weight)
    return head


def _centred(maps, width, share):
    local = functional.avg_pool2d(maps, width, 1, width // 2, count_include_pad=False)
    return functional.normalize((maps - share * local).flatten(1))


def mirrored_and_shifted(pixels):
    pixels = torch.where(torch.rand(len(pixels), 1, 1, 1) < 0.5, pixels.flip(3), pixels)
    padded = functional.pad(pixels, (1, 1, 1, 1))
    # Half of the images stay where they are, as every image does when it is scored.
    corners = torch.randint(3, (len(pixels), 2))
    corners[::2] = 1
    moved = [padded[i, :, y : y + 28, x : x + 28] for i, (y, x) in enumerate(corners.tolist())]
    return torch.stack(moved)


def train_plainly(model, rows, *, epochs, learning_rate, decay, smoothing=0.0, augment=None):
    loader = DataLoader(rows, batch_size=128, shuffle=True, drop_last=True)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=decay)
    steps = epochs * len(loader)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, steps, pct_start=0.2)
    model.train()
    for _ in range(epochs):
        for pixels, labels in loader:
            outputs = model(augment(pixels) if augment else pixels)
            optimiser.zero_grad()
            functional.cross_entropy(outputs, labels, label_smoothing=smoothing).backward()
            optimiser.step()
            cycle.step()
    model.eval()
