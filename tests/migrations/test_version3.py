"""Certificates and a protocol that version 0.2.0 saved."""

import pytest

import riskcert
from tests.conftest import ROOT

FOLDER = ROOT / "tests/fixtures/version3"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_a_certificate_opens_whole_and_verifies(path):
    """TABLE_KIND.json is about TABLE.csv, where that is there."""
    table = FOLDER / f"{path.stem.partition('_')[0]}.csv"
    result = riskcert.verify(path, data=table if table.exists() else None)
    assert result.certificate.to_json() == path.read_text("utf-8")
    assert not result.reissue


def test_a_protocol_gives_its_saved_verdict():
    saved = riskcert.load(FOLDER / "traffic_protocol.json")
    again = riskcert.gate(FOLDER / "traffic.toml", FOLDER / "traffic.csv")
    assert (again.gate.verdict, again.upper) == (saved.gate.verdict, pytest.approx(saved.upper))
