import json

import pytest
from typer.testing import CliRunner

from riskcert.cli.app import app


class Command:
    """Runs `riskcert certify` in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content)
        elif isinstance(content, list):
            content = "".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def run(self, *arguments, stdin=None):
        return CliRunner().invoke(
            app, list(map(str, arguments)), input=stdin, catch_exceptions=False
        )

    def certify(self, *arguments, stdin=None):
        result = self.run("certify", *arguments, "--json", stdin=stdin)
        assert result.exit_code == 0, result.stderr
        self.notes = result.stderr
        return json.loads(result.stdout)

    def refusal(self, *arguments):
        result = self.run("certify", *arguments)
        assert (result.exit_code, result.stdout) == (2, ""), result.stderr
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(tmp_path)
