import pytest

torch = pytest.importorskip("torch")

from riskcert.torch import attempts  # noqa: E402


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
    attempts._spent.clear()
