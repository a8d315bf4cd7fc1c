import ast
import graphlib
import subprocess
import sys
from collections import Counter

from tests.conftest import ROOT

SOURCE = ROOT / "src/riskcert"

BASE = {"errors", "progress", "atomic", "chance", "text", "messages", "options"}
DATA = BASE | {"certificate", "evidence", "migrations"}
ISSUER = DATA | {"bounds", "rules", "readers", "api"}
MAY_IMPORT = {
    **dict.fromkeys(BASE, frozenset({"errors", "messages"})),
    "bounds": {"errors", "messages"},
    "certificate": BASE | {"migrations"},
    "migrations": DATA,
    "evidence": DATA,
    "readers": DATA,
    "verifier": DATA | {"readers"},
    "rules": DATA | {"bounds", "verifier"},
    "api": ISSUER,
    "monitoring": ISSUER,
    "racing": ISSUER,
    "posteriors": ISSUER,
    "inspect": ISSUER | {"racing"},
    "optuna": ISSUER | {"racing"},
    "sklearn": ISSUER,
    "torch": ISSUER | {"posteriors"},
    "audit": ISSUER | {"monitoring", "racing", "posteriors", "sklearn"},
    "report": DATA | {"rules", "verifier"},
    "cli": ISSUER | {"monitoring", "audit", "report", "verifier"},
}
TREES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in SOURCE.rglob("*.py")
    if path.parent != SOURCE or not path.name.startswith("__")
}


def imports(tree):
    """The package's modules that a module imports, also inside functions and for type checking."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in (n.removeprefix("riskcert.") for n in names if n.startswith("riskcert.")):
            yield name if name in TREES else name.rpartition(".")[0] or name


IMPORTS = {module: set(imports(tree)) for module, tree in TREES.items()}


def layer(module):
    return module.partition(".")[0]


def imported_by(package):
    return {
        other for module, others in IMPORTS.items() if layer(module) == package for other in others
    }


def test_imports_run_one_way():
    strays = {
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if layer(other) not in {layer(module), *MAY_IMPORT[layer(module)]}
    }
    assert strays == set()


def test_there_is_no_import_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(TREES)


def test_the_report_gets_its_curves_ready_made_and_the_rules_only_ask_what_can_be_replayed():
    assert {m for m in imported_by("report") if layer(m) == "rules"} == {"rules.projection"}
    assert {m for m in imported_by("rules") if layer(m) == "verifier"} == {"verifier.methods.table"}


def test_one_name_means_one_thing():
    names = Counter(
        node.name
        for tree in TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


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


def test_certifying_a_table_of_fractions_does_not_wait_for_scipy_to_load(tmp_path):
    table, saved = tmp_path / "losses.csv", tmp_path / "certificate.json"
    table.write_text("id,a,b\n" + "".join(f"q{i},0.{i % 7},0.{i % 5}\n" for i in range(200)))
    loaded = modules_after(
        "from riskcert.cli.app import app\n"
        f"app({['certify', str(table), '--losses', '-o', str(saved)]!r}, standalone_mode=False)"
    )
    assert saved.exists()
    assert "scipy" not in loaded
