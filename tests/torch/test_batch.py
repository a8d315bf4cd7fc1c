"""The keys of tensor rows, which files hold, and the checksums by which a pass knows its rows."""

import hashlib

import numpy as np
import pytest
import torch

from riskcert.torch.data.batch import Batch, raw_bytes

GRID = torch.arange(24.0).reshape(4, 6)
LABELS = torch.tensor([0, 1, 1, 2])


def key(content):
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")


@pytest.mark.parametrize(
    "inputs",
    [
        (GRID,),
        (-GRID,),
        (GRID.double(),),
        (GRID.to(torch.uint8),),
        (GRID[:, :1],),
        (GRID[:, ::2], GRID.long()),
        (GRID, GRID),
    ],
    ids=["plain", "negative zero", "double", "bytes", "one number", "two parts", "equal parts"],
)
def test_keys_are_the_hashes_of_each_row(inputs):
    batch = Batch(inputs, LABELS)
    keys = batch.keys()
    for row in range(len(batch)):
        parts = [each[row].cpu().numpy() for each in (*inputs, LABELS)]
        numbers = [(part.astype(np.float32) + 0).tobytes() for part in parts[:-1]]
        assert keys.contents[row] == key(b"".join(part.tobytes() for part in parts))
        assert keys.inputs[row] == sum(map(key, numbers)) % 2**64


def test_a_checksum_follows_every_part_of_its_own_row_and_no_other():
    parts = GRID, GRID.long(), LABELS
    before = Batch(parts[:-1], parts[-1])
    assert before.take([3, 1]).checksums.tolist() == before.checksums[[3, 1]].tolist()
    for index in range(len(parts)):
        changed = [each.clone() for each in parts]
        changed[index][2] *= -1
        after = Batch(tuple(changed[:-1]), changed[-1])
        assert (after.checksums != before.checksums).tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    "view",
    [GRID.T, GRID[1:2, 3], GRID[2, 2], GRID[:0], GRID[1:, 0].expand(2, 3), (GRID * 1j).conj()],
)
def test_a_view_has_the_bytes_of_its_values(view):
    assert raw_bytes(view).tobytes() == view.resolve_conj().cpu().numpy().tobytes()
