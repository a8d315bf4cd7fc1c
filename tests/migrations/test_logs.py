"""Certificates that released versions issued on logs still verify against those logs."""

import json
from pathlib import Path

import pytest

import riskcert
from tests.readers.harness.logs import inspect_log, promptfoo_rows

GOOD, POOR = [["C"]] * 18 + [["I"]] * 2, [["C"]] * 4 + [["I"]] * 16


def prompts(best):
    return {
        "z": inspect_log(best, task_args={"prompt": "cot"}),
        "a": inspect_log(POOR, task_args={"prompt": "plain"}),
    }


def doubtful(best):
    """With all that is now hidden from names, read cautiously or refused."""
    spec = {"model": "/models/tuned", "task": "/tasks/quiz", "size": 99}
    spec["scorers"] = [{"name": "match", "metrics": [{"options": {"cluster": "topic"}}]}]
    logs = {
        name: inspect_log(values, task_args={"system": text}, config={"limit": 20}, **spec)
        for name, values, text in [
            ("z", best, "Think first."),
            ("y", POOR, "Think first."),
            ("a", POOR, "Be\nbrief."),
            ("b", POOR, "Guess."),
        ]
    }
    for sample in (sample for log in logs.values() for sample in log["samples"]):
        sample["input"] = f"item {sample['id'] // 2}"
    return logs


def split_by_id(best):
    """Its prior was learnt on rows that a hash of their ids set aside."""
    rows = promptfoo_rows([each == ["C"] for each in best] * 2)
    return {"a": {"results": [row | {"prompt": {"label": "Answer this: {{q}}"}} for row in rows]}}


def save(folder, logs):
    folder.mkdir(exist_ok=True)
    for name, log in logs.items():
        (folder / f"{name}.json").write_text(json.dumps(log))
    return folder


@pytest.mark.parametrize(
    ("file", "logs", "name"),
    [
        ("logs_format1.json", prompts, "m (z)"),
        ("logs_format2.json", doubtful, "system=Think first. (z)"),
        ("logs_format2_split.json", split_by_id, "[p] Answer this: {{q}}"),
    ],
)
def test_the_names_and_reading_of_their_time(tmp_path, file, logs, name):
    released, folder = Path(__file__).with_name(file), save(tmp_path / "logs", logs(GOOD))
    assert riskcert.verify(released, data=folder).certificate.predictor.name == name
    with pytest.raises(riskcert.VerificationError):
        riskcert.verify(released, data=save(folder, logs(POOR)))
