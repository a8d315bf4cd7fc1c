import random

import pytest


@pytest.fixture(autouse=True)
def seeded_entropy(monkeypatch):
    """Each fresh seed is new, but a test meets the same ones on every run."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)
