import ast
import subprocess
import sys

from conftest import ROOT

SOURCE = ROOT / "src/riskcert"

BASE = {"errors", "progress", "atomic", "splits"}
DATA = BASE | {"certificate", "evidence"}
ISSUER = DATA | {"bounds", "rules", "readers", "tables"}
MAY_IMPORT = {
    **dict.fromkeys(BASE, frozenset({"errors"})),
    "bounds": {"errors"},
    "certificate": BASE,
    "evidence": DATA,
    "readers": DATA,
    "verifier": DATA | {"readers"},
    "rules": DATA | {"bounds"},
    "tables": ISSUER,
    "monitoring": ISSUER,
    "sklearn": ISSUER,
    "torch": ISSUER,
    "audit": ISSUER | {"monitoring"},
    "report": DATA | {"bounds", "verifier"},
    "cli": ISSUER | {"monitoring", "audit", "report", "verifier"},
}
# str() and notebooks look for their hooks on the certificate itself.
EXCEPTIONS = {("certificate/document.py", "report")}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("riskcert."))


def test_imports_run_one_way():
    strays = set()
    for path in SOURCE.rglob("*.py"):
        relative = path.relative_to(SOURCE)
        layer = relative.parts[0].removesuffix(".py")
        if not layer.startswith("__"):
            others = set(imported_layers(path)) - MAY_IMPORT[layer] - {layer}
            strays |= {(relative.as_posix(), other) for other in others}
    assert strays == EXCEPTIONS


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_command_line_starts_without_heavy_imports():
    assert not modules_after("import riskcert.cli.app") & {"numpy", "polars", "scipy", "matplotlib"}


def test_verifying_needs_neither_the_issuers_maths_nor_an_extra():
    loaded = modules_after(
        "import pathlib, riskcert\n"
        f"for path in pathlib.Path({str(ROOT)!r}).glob('tests/fixtures/released/*.json'):\n"
        "    riskcert.verify(path)"
    )
    assert "flint" in loaded
    assert not loaded & {"riskcert.bounds", "scipy", "torch", "sklearn"}
