"""Weights over candidates, for a prior or a posterior."""

import csv
import json
from pathlib import Path


def read_weights(path: str | Path) -> dict[str, float] | list[float]:
    text = Path(path).read_text(encoding="utf-8-sig")
    if text.lstrip().startswith(("{", "[")):
        weights: dict[str, float] | list[float] = json.loads(text)
        return weights
    rows = [row for row in csv.reader(text.splitlines()) if row]
    if rows[0][-1].isalpha():
        rows = rows[1:]
    if len(rows[0]) == 1:
        return [float(row[0]) for row in rows]
    return {name: float(weight) for name, weight in rows}
