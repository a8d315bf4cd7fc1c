"""Time monitoring a file against reading it alone, and watch the memory as the stream grows.

Run: python benchmarks/monitor.py
"""

import os

os.environ.setdefault("POLARS_MAX_THREADS", "1")  # one core on both sides of each ratio

import itertools
import math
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
from riskcert.monitoring.assignment import Assignment
from riskcert.monitoring.feeds import open_feed
from riskcert.monitoring.session import Session
from riskcert.readers.streaming import LineReader, open_stream

RISK = 0.2
CASES = [  # losses, candidates, rows, format
    ("0-1", 1, 10_000_000, "csv"),
    ("0-1", 20, 1_000_000, "csv"),
    ("0-1", 500, 40_000, "csv"),
    ("fractional", 1, 5_000_000, "csv"),
    ("fractional", 20, 500_000, "csv"),
    ("0-1, ids", 1, 3_000_000, "csv"),
    ("0-1, ids", 20, 1_000_000, "csv"),
    ("0-1, ids", 20, 200_000, "jsonl"),
    ("0-1", 20, 200_000, "jsonl"),
    ("fractional", 20, 200_000, "jsonl"),
]


def best_seconds(*jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that other load on the machine falls on all alike."""
    best = [math.inf] * len(jobs)
    for _, (place, job) in itertools.product(range(5), enumerate(jobs)):
        start = time.process_time()
        job()
        best[place] = min(best[place], time.process_time() - start)
    return best


def write_table(path: Path, losses: str, candidates: int, rows: int) -> None:
    rng, shape = np.random.default_rng(0), (rows, candidates)
    values = rng.beta(1, 4, shape) if losses == "fractional" else (rng.random(shape) < RISK) * 1
    frame = pl.DataFrame(values, schema=[f"m{column}" for column in range(candidates)])
    if "ids" in losses:
        frame = frame.select(pl.format("q{}", pl.int_range(rows)).alias("id"), pl.all())
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_ndjson(path)


def read_alone(path: Path) -> None:
    """The monitor's own batches of checked values, with no statistics, bounds or saved state."""
    feed, options = open_feed(str(path), follow=False), ReadOptions(direction="losses")
    feed.receive()
    layout, heading = open_stream(feed.lines(), path.name, options, None, piped=False)
    feed.take(heading.count(b"\n"))
    read = LineReader(path.name, layout, options)
    while data := feed.lines():
        feed.take(read(data).count, every=True)
        feed.receive()


def load_with_polars(path: Path) -> None:
    frame = pl.read_csv(path) if path.suffix == ".csv" else pl.read_ndjson(path)
    frame.drop("id", strict=False).to_numpy()


def monitor(path: Path, rows: int, target: float | None) -> None:
    state = path.with_name("state.json")
    state.unlink(missing_ok=True)
    asked = Assignment({"direction": "losses", "max_risk": target}, state=state)
    session = Session(open_feed(str(path), follow=False), asked, lambda _note: None)
    assert session.run().n == rows


def peak_megabytes(rows: int) -> float:
    command = [sys.executable, "-m", "riskcert", "monitor", "--losses"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as process:
        assert process.stdin
        for _ in range(rows // 100_000):
            process.stdin.write(b"0,1,0,0\n1,0,0,0\n" * 50_000)
        process.stdin.close()
        peak, status = 0, Path(f"/proc/{process.pid}/status")
        while process.poll() is None:  # the rows are reviewed after the last has come
            peak = int([*status.read_text().split("VmHWM:")[1:], str(peak)][0].split()[0])
            time.sleep(0.02)
    return peak / 1024


def main() -> None:
    print("Speed of monitoring over that of reading, without a target and with one")
    with tempfile.TemporaryDirectory() as folder:
        for losses, candidates, rows, kind in CASES:
            path = Path(folder, f"losses.{kind}")
            write_table(path, losses, candidates, rows)
            # A target at the true risk is never decided, and needs the closest watch.
            alone, polars, plain, watched = best_seconds(
                partial(read_alone, path),
                partial(load_with_polars, path),
                partial(monitor, path, rows, None),
                partial(monitor, path, rows, RISK),
            )
            print(
                f"  {kind:5} {losses:10} {rows:>10,} × {candidates:<3} {rows / plain:>10,.0f}/s"
                f"   reading alone {alone / plain:.2f} {alone / watched:.2f}"
                f"   Polars {polars / plain:.2f} {polars / watched:.2f}"
            )
    if sys.platform == "linux":
        print("Peak memory on standard input, 4 candidates")
        for rows in (10**7, 10**8):
            print(f"  {rows:>11,} rows  {peak_megabytes(rows):.0f} MB")


if __name__ == "__main__":
    main()
