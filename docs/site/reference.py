"""Writes docs/reference/: a page for each public name and each command, from the running code."""

import contextlib
import importlib
import inspect
import re
import shutil
import sys
from unittest.mock import MagicMock

import typer

import riskcert
from riskcert.cli.app import app as command_line

PACKAGES = [
    "riskcert",
    *sorted(f"riskcert.{name}" for name in (*riskcert._PUBLIC_PACKAGES, "torch.bounds")),
]
_CONTENTS = """
```{toctree}
:maxdepth: 1

Python reference <reference/python>
Command reference <reference/commands>
```
"""


def _title(text, line="="):
    return f"{_plain(text)}\n{line * len(_plain(text))}\n\n"


def _plain(text):
    return re.sub(r"([\\*|_])", r"\\\1", text)


def _list(directive, entries):
    return f".. {directive}\n\n" + "".join(f"   {entry}\n" for entry in entries) + "\n"


def _python_pages():
    yield "python", _title("Python reference") + _list("toctree::\n   :maxdepth: 1", PACKAGES)
    for package in PACKAGES:
        module = importlib.import_module(package)
        names = sorted(module.__all__, key=str.lower)
        text = f"{_title(package)}.. automodule:: {package}\n\n"
        text += _list("autosummary::\n   :nosignatures:", names)
        yield (
            package,
            text + _list("toctree::\n   :hidden:", (f"{n} <{package}.{n}>" for n in names)),
        )
        for name in names:
            text = f"{_title(f'{package}.{name}')}.. currentmodule:: {package}\n\n"
            yield f"{package}.{name}", text + _described(name, getattr(module, name))


def _described(name, public):
    if not inspect.isclass(public):
        return f".. autofunction:: {name}\n"
    # What riskcert gives a class. The rest is documented by the library that it extends.
    members = {
        member: None
        for base in public.__mro__
        if base.__module__.startswith("riskcert")
        for member, value in vars(base).items()
        if inspect.isfunction(value) or isinstance(value, property | classmethod)
        if not member.startswith("_")
    }
    return f".. autoclass:: {name}\n" + f"   :members: {', '.join(members)}\n" * bool(members)


class _Help:
    """Takes the place of the terminal's formatter, so that flags reflow on a narrow screen."""

    def __init__(self):
        self.text = ""

    @contextlib.contextmanager
    def section(self, title):
        self.text += _title(title, "-")
        yield

    def write_dl(self, rows):
        for term, meaning in rows:
            meaning = _plain(" ".join(meaning.split())) or ".."
            self.text += f"``{term}``\n   {meaning}\n\n"


def _command_pages():
    group = typer.main.get_command(command_line)
    root = group.context_class(group, info_name="riskcert")
    overview = f"{_title('Command reference')}{_plain(inspect.cleandoc(group.help))}\n\n"
    names = group.list_commands(root)
    for name in names:
        command, flags = group.get_command(root, name), _Help()
        context = command.context_class(command, info_name=name, parent=root)
        command.format_options(context, flags)
        usage = " ".join(["riskcert", name, *command.collect_usage_pieces(context)])
        about = _plain(inspect.cleandoc(command.help))
        text = f"{_title(f'riskcert {name}')}{about}\n\n{_list('code-block:: text', [usage])}"
        yield f"command.{name}", text + flags.text
        overview += f":doc:`command.{name}`\n   {about.splitlines()[0]}\n\n"
    yield "commands", overview + _list("toctree::\n   :hidden:", (f"command.{n}" for n in names))


def _write_pages(app):
    folder = app.srcdir / "docs/reference"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    # Inspect cannot be installed beside the development pins, and docstrings do not need it.
    for part in ("", ".dataset", ".hooks", ".log", ".scorer", ".util"):
        sys.modules[f"inspect_ai{part}"] = MagicMock()
    for name, text in [*_python_pages(), *_command_pages()]:
        (folder / f"{name}.rst").write_text(text, "utf-8")


def _add_contents(app, page, source):
    if page == "docs/api":
        source[0] = source[0].replace("<!-- reference -->", _CONTENTS)


def _keep_bars(app, what, name, public, options, lines):
    """In a docstring |x| is an absolute value, where reStructuredText would substitute."""
    lines[:] = (
        line if ">>>" in line else re.sub(r"(?<![^\s(])\|(?=\S)", r"\|", line) for line in lines
    )


def setup(app):
    for name in ("autodoc", "autosummary", "napoleon"):
        app.setup_extension(f"sphinx.ext.{name}")
    app.connect("builder-inited", _write_pages)
    app.connect("source-read", _add_contents)
    app.connect("autodoc-process-docstring", _keep_bars)
