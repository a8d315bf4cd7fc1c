import pytest

import riskcert.readers.files


@pytest.fixture
def cli(cli, monkeypatch):
    """It also keeps the last certificate's `warnings`, and the `names` of the last logs read."""
    read, certify = riskcert.readers.files.harness_table, cli.certify

    def read_and_keep(*arguments):
        table = read(*arguments)
        cli.names = table and table.names
        return table

    def certify_and_keep(*arguments):
        certificate = certify(*arguments)
        cli.warnings = tuple(certificate["warnings"])
        return certificate

    monkeypatch.setattr(riskcert.readers.files, "harness_table", read_and_keep)
    cli.certify = certify_and_keep
    return cli
