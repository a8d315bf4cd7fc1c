"""Nothing becomes public by accident, and a line goes only when the changelog gives its upgrade.

To list today's surface: python tests/project/test_public_surface.py
"""

import dataclasses
import importlib
import inspect
from pathlib import Path

import typer

from riskcert.cli.app import app

RECORD = Path(__file__).with_name("public_surface.txt")
PACKAGES = [
    "riskcert",
    *(f"riskcert.{x}" for x in ("bounds", "sklearn", "torch", "torch.bounds", "audit", "report")),
    "riskcert.optuna",
]
SKLEARN_ADDS = {"set_score_request", "set_fit_request", "get_metadata_routing"}


def arguments(label, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{label}(*{parameter.name})"
        elif parameter.name not in ("self", "cls"):
            place = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
            required = " required" if parameter.default is parameter.empty else ""
            yield f"{label}({parameter.name}){place}{required}"


def members(label, cls):
    """What riskcert itself gives a class; the rest belongs to the library that it extends."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("riskcert")]
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    yield from (f"{label}.{field.name}" for field in fields if not field.name.startswith("_"))
    for name in {name for base in ours for name in vars(base)} - SKLEARN_ADDS:
        if not name.startswith("_"):
            yield f"{label}.{name}"
        if (name == "__init__" and not fields) or not name.startswith("_"):
            function = getattr(cls, name, None)
            if inspect.isfunction(function) or inspect.ismethod(function):
                yield from arguments(f"{label}.{name}".removesuffix(".__init__"), function)


def surface():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            label, public = f"{package.__name__}.{name}", getattr(package, name)
            yield label
            yield from (members if inspect.isclass(public) else arguments)(label, public)
    group = typer.main.get_command(app)
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield f"riskcert {name}"
        for parameter in command.params:
            flags = [*parameter.opts, *parameter.secondary_opts]
            yield from (f"riskcert {name} {flag}" for flag in flags if flag.startswith("-"))


def test_the_surface_is_the_recorded_one():
    recorded, present = set(RECORD.read_text().splitlines()), set(surface())
    relaxed = {f"{line} required" for line in present}  # an argument may gain a default
    assert not recorded - present - relaxed, "released names, arguments and flags must keep working"
    assert not present - recorded, f"add these to {RECORD.name} if they are meant to be public"


if __name__ == "__main__":
    print(*sorted(set(surface())), sep="\n")
