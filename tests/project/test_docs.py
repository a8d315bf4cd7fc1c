"""Runs the manual: its Python blocks, and each `$ riskcert` line of its console blocks."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / f"{name}.md" for name in ("README", "CHANGELOG", "CONTRIBUTING")]
PAGES += sorted((ROOT / "docs").rglob("*.md"))
SITE = ROOT / "docs/site"
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def run_console(block):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        result = subprocess.run(
            command, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": path}
        )
        assert result.returncode == command.endswith("# exit 1"), f"{command}\n{result.stderr}"
        printed = "".join((result.stdout + result.stderr).split())
        for line in shown:
            for piece in line.split("..."):
                assert "".join(piece.split()) in printed, f"{command} no longer prints: {line}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=page_name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, page_name(page), "exec"), namespace)
        else:
            run_console(block)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_is_in_the_navigation_once():
    navigation = runpy.run_path(str(SITE / "navigation.py"))
    listed = [ROOT / "docs/index.md"]
    for contents in (ROOT / f"{name}.md" for name in navigation["CONTENTS"]):
        for _, links in navigation["groups"](contents.read_text("utf-8")):
            listed += ((contents.parent / f"{target}.md").resolve() for _, target in links)
    assert sorted(map(page_name, listed)) == sorted(map(page_name, PAGES))


def test_the_site_typesets_formulas_and_fails_on_what_is_broken(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text("# Home\n\n- [Page](page.md)\n")
    (tmp_path / "docs/page.md").write_text(
        "# Page\n\n$5 or $6 buys $\\frac{a}{b}$ and $\\nosuch$.\n\n"
        "$s \\ln 2 + \\ln(s)$\n\n"
        "[Good](index.md#home), [bad](index.md#gone), [worse](absent.md)\n"
    )
    command = [sys.executable, "-m", "sphinx", "-qW", "-c", SITE, tmp_path, tmp_path / "build"]
    command += ["-D", "extensions=myst_parser,navigation,formulas"]
    result = subprocess.run(command, capture_output=True, text=True)
    warnings = [line for line in result.stderr.splitlines() if "WARNING" in line]
    assert result.returncode == 1
    assert sorted(re.findall("gone|absent|nosuch", " ".join(warnings))) == [
        "absent",
        "gone",
        "nosuch",
    ]
    assert len(warnings) == 3
    page = (tmp_path / "build/docs/page.html").read_text("utf-8")
    assert "$5 or $6 buys <math" in page
    assert "<mfrac>" in page
    assert re.search("<mi>s</mi><mspace [^>]*><mi>ln</mi><mspace [^>]*><mn>2</mn>", page)
    assert page.count("<mspace") == 2
    assert not re.search(r'<(script|link)[^>]*="(https?:)?//', page)


def test_the_citation_is_of_this_version():
    citation = (ROOT / "CITATION.cff").read_text("utf-8")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in citation
