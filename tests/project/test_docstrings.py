"""Every public name says what its arguments and result are, and shows an example."""

import importlib
import inspect
import re

import pytest

from tests.project.test_public_surface import PACKAGES

PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in map(importlib.import_module, PACKAGES)
    for name in package.__all__
}


def gaps(public):
    text, is_class = inspect.getdoc(public) or "", inspect.isclass(public)
    if ">>>" not in text:
        yield "an example"
    if is_class and not inspect.isfunction(public.__init__):
        return
    if "of `certify`" in text:
        text += inspect.getdoc(PUBLIC["riskcert.certify"]).partition("Returns")[0]
    signature = inspect.signature(public)
    yield from (name for name in signature.parameters if not re.search(rf"\b{name}\b", text))
    if not is_class and signature.return_annotation not in (None, "None") and "Returns" not in text:
        yield "the result"


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    assert list(gaps(PUBLIC[name])) == []
