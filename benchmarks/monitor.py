"""Time monitoring a file against reading it alone, and watch the memory as the stream grows.

Run: python benchmarks/monitor.py
"""

import os

os.environ.setdefault("POLARS_MAX_THREADS", "1")  # one core on both sides of each ratio

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from riskcert.certificate.reading import ReadOptions
from riskcert.issuing.budget import Budget
from riskcert.monitoring.session import Request, Session
from riskcert.monitoring.sources import open_source
from riskcert.monitoring.target import Target

RISK = 0.2
CASES = [  # losses, candidates, rows, format
    ("0-1", 1, 10_000_000, "csv"),
    ("0-1", 20, 1_000_000, "csv"),
    ("0-1", 500, 40_000, "csv"),
    ("fractional", 1, 5_000_000, "csv"),
    ("fractional", 20, 500_000, "csv"),
    ("0-1", 20, 200_000, "jsonl"),
    ("fractional", 20, 200_000, "jsonl"),
]


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def write_table(path: Path, losses: str, candidates: int, rows: int) -> None:
    rng, shape = np.random.default_rng(0), (rows, candidates)
    values = (rng.random(shape) < RISK).astype(int) if losses == "0-1" else rng.beta(1, 4, shape)
    frame = pl.DataFrame(values, schema=[f"m{column}" for column in range(candidates)])
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_ndjson(path)


def read_alone(path: Path) -> None:
    (pl.read_csv(path) if path.suffix == ".csv" else pl.read_ndjson(path)).to_numpy()


def monitor(path: Path, rows: int, target: float | None) -> None:
    state = path.with_name("state.json")
    state.unlink(missing_ok=True)
    request = Request(
        reading=ReadOptions(direction="losses"),
        target=Target(max_risk=target),
        budget=Budget(0.05),
        state=state,
    )
    session = Session(open_source(str(path), follow=False), request, lambda _note: None)
    while not session.finished:
        session.step()
    session.save()
    assert session.n == rows


def peak_megabytes(rows: int) -> float:
    command = [sys.executable, "-m", "riskcert", "monitor", "--losses"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as process:
        assert process.stdin
        for _ in range(rows // 100_000):
            process.stdin.write(b"0,1,0,0\n1,0,0,0\n" * 50_000)
        status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    print("Speed of monitoring over that of reading alone with Polars (target: at least 0.5)")
    with tempfile.TemporaryDirectory() as folder:
        for losses, candidates, rows, kind in CASES:
            path = Path(folder, f"losses.{kind}")
            write_table(path, losses, candidates, rows)
            alone = seconds(partial(read_alone, path))
            # A target at the true risk is never decided, and needs the closest watch.
            plain, watched = (seconds(partial(monitor, path, rows, at)) for at in (None, RISK))
            print(
                f"  {kind:5} {losses:10} {rows:>10,} × {candidates:<3}  read {alone:.2f} s   "
                f"no target {alone / plain:.2f}   target {alone / watched:.2f}"
            )
    if sys.platform == "linux":
        print("Peak memory on standard input, 4 candidates")
        for rows in (10**7, 10**8):
            print(f"  {rows:>11,} rows  {peak_megabytes(rows):.0f} MB")


if __name__ == "__main__":
    main()
