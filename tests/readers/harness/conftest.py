import pytest

from riskcert.readers import files


@pytest.fixture
def cli(cli, monkeypatch):
    """It also keeps the `names` and `warnings` of the last logs that were read."""
    read = files.harness_table

    def watched(*arguments):
        table = read(*arguments)
        cli.names, cli.warnings = (table.names, table.warnings) if table else ((), ())
        return table

    monkeypatch.setattr(files, "harness_table", watched)
    return cli
