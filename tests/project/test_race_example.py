import os
import runpy
import sys

import pytest

from tests.conftest import ROOT


def test_prompts_race_on_a_real_model_and_a_second_run_makes_no_call(tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    cached = hub.try_to_load_from_cache("google/flan-t5-small", "model.safetensors")
    if not (isinstance(cached, str) or os.environ.get("CI")):
        pytest.skip("needs google/flan-t5-small, which examples/race_prompts.py downloads")
    monkeypatch.setattr(sys, "argv", ["race_prompts.py", "--examples=16", f"--out={tmp_path}"])
    first, second = (runpy.run_path(str(ROOT / "examples/race_prompts.py")) for _ in range(2))
    assert (first["calls"], second["calls"]) == (first["needed"], 0)
    assert first["calls"] < first["whole"]
    assert first["certificate"] == second["certificate"]
    assert first["certificate"].claims[0].upper < 1
