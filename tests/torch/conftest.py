import random

import pytest

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def fresh_start(monkeypatch):
    """Certifying draws take new entropy, which would let a test fail by luck."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)
    torch.manual_seed(0)
