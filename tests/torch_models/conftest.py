import pytest

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
