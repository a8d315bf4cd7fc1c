"""Damaged files end in a result or a refusal. Set FUZZ_ROUNDS for a longer run."""

import gzip
import io
import json
import os
import random

import numpy as np
import pandas as pd
import pytest

import riskcert
from riskcert.errors import InputError
from riskcert.evidence.summary import Summariser
from riskcert.readers.weights import read_weights
from tests.readers.harness.logs import (
    inspect_archive,
    inspect_log,
    lm_eval_rows,
    promptfoo_rows,
    swebench_report,
)

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
WIDE = pd.DataFrame({"id": list("abcdef"), "topic": list("xxyyzz"), "m": [0, 1] * 3, "k": 0.25})
LOG = inspect_log([["C", "I"], ["P", None]])
SCRAPS = [
    *(bytes([byte]) for byte in b'\0\xff\n\r\t ,;"{}[]%-'),
    *(b"NaN", b"inf", b"1e999", b"Total", b"id", b"\xef\xbb\xbf", b"\\ud800", b"9" * 30, b"\n\n"),
]
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**30,
    float("nan"),
    "",
    "x",
    "\ud800",
    [],
    [[]],
    {},
    {"a": {}},
]
OPTIONS = [{}, {"missing": "worst"}, {"missing": "worst", "cluster": "topic"}, {"repeats": "all"}]


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


FILES = {
    "wide.csv": WIDE.to_csv().encode(),
    "long.tsv": WIDE.melt(["id", "topic"], None, "model", "score").to_csv(sep="\t").encode(),
    "bare.csv": b"a\n1\n0\n",
    "digits.csv": pd.DataFrame(np.eye(4, 110, dtype=int)).add_prefix("m").to_csv().encode(),
    "wide.csv.gz": gzip.compress(WIDE.to_csv().encode("utf-16"), mtime=0),
    "wide.parquet": saved(WIDE.to_parquet),
    "wide.xlsx": saved(WIDE.to_excel),
    "array.npy": saved(lambda buffer: np.save(buffer, np.eye(3))),
    "log.eval": inspect_archive(LOG),
    "promptfoo.csv": b"topic,[p] ask,Status,Score\n1,yes,PASS,1.00\n2,no,FAIL,0.50\n",
    "weights.csv": b"name,weight\na,0.5\nb,0.5\n",
}
DOCUMENTS = {
    "table.json": WIDE.to_dict("records"),
    "inspect.json": LOG,
    "samples.json": lm_eval_rows([1, 0, 1]),
    "promptfoo.json": {"results": {"results": promptfoo_rows([True, False, None], 2)}},
    "swebench.json": swebench_report(resolved_ids=["a-1"], unresolved_ids=["a-2"]),
    "weights.json": {"a": 0.5, "b": 0.5},
}


def damaged_bytes(content, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content) + 1)
        scrap = chance.choice([*SCRAPS, chance.randbytes(1), content[at : at + 20], b""])
        content = (
            content[:at]
            + scrap
            + content[at + chance.choice([0, len(scrap), len(scrap), 9, 9999]) :]
        )
    return content


def damaged_value(value, chance):
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if chance.random() < 0.15:
        del copy[key]
    else:
        copy[key] = damaged_value(copy[key], chance)
    return copy


def attempt(name, options):
    if name.startswith("weights"):
        assert len(read_weights(name)) > 0
        return
    table = riskcert.read(name, direction="scores", **options)
    summary = table.rows.total(Summariser(table.names))
    assert summary.n > 0
    assert len(set(table.names)) == len(table.names) == len(summary.losses.totals())


def check_damage(cli, name, original):
    """`original` is a file's bytes, or a JSON document, whose values are damaged too."""
    is_document = not isinstance(original, bytes)
    whole = json.dumps(original).encode() if is_document else original
    attempt(cli.write(name, whole), {"missing": "worst"})
    chance, refusals = random.Random(name), []
    for _ in range(ROUNDS):
        if is_document and chance.random() < 0.8:
            cli.write(name, json.dumps(damaged_value(original, chance)))
        else:
            cli.write(name, damaged_bytes(whole, chance))
        try:
            attempt(name, chance.choice(OPTIONS))
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(20 < len(message) < 3000 for message in refusals)


@pytest.mark.parametrize("name", FILES | DOCUMENTS)
def test_damage_gives_a_result_or_a_refusal(cli, name):
    check_damage(cli, name, FILES.get(name) or DOCUMENTS[name])
