"""Whole-process time and peak memory of `riskcert certify` on large files.

    python benchmarks/scale.py [NAME ...] [--share SHARE] [--folder FOLDER]

digits     a wide CSV of 100,000 × 1,000 zeros and ones (200 MB)
fractions  a wide CSV of 11,000 × 1,000 arbitrary fractions, with all their digits (210 MB)
long       a long CSV of 300,000 examples × 20 models, in no order (200 MB)
lines      JSON Lines of 150,000 examples × 20 models, in no order (200 MB)
rows       the zeros and ones, against ten times the rows (2 GB)
parquet    1,000,000 × 1,000: a billion cells
start      riskcert --help, against importing scipy.stats

The first four are set against a process that imports NumPy, SciPy and Polars and only reads the
file. SHARE scales the rows. The files are made in a temporary folder, inside FOLDER if given.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

ROWS, COLUMNS, MODELS = 100_000, 1_000, 20
NAMES = [f"model_{column}" for column in range(COLUMNS)]
RISKCERT = sys.executable, "-m", "riskcert"
READ = "import numpy, scipy.stats, polars, sys; polars.{}(sys.argv[1])"


@dataclass(frozen=True)
class Cost:
    wall: float
    processor: float
    peak_gb: float

    def __str__(self):
        return f"{self.wall:6.2f} s, {self.processor:6.2f} s of processor, {self.peak_gb:.2f} GB"


def losses(rows, step):
    import numpy as np

    random = np.random.default_rng(0)
    rates = random.integers(25, 100, COLUMNS, dtype=np.uint8)
    for start in range(0, rows, step):
        shape = min(step, rows - start), COLUMNS
        yield start, (random.integers(0, 256, shape, dtype=np.uint8) < rates).view(np.uint8)


def write_csv(path, rows):
    import numpy as np

    with path.open("wb") as file:
        file.write(",".join(["example_id", *NAMES]).encode() + b"\n")
        for start, block in losses(rows, 10_000):
            text = np.full((len(block), 2 * COLUMNS), ord(","), dtype=np.uint8)
            text[:, 1::2] = block + ord("0")
            file.writelines(b"q%d%s\n" % (at, row.tobytes()) for at, row in enumerate(text, start))


def write_fractions(path, rows):
    import numpy as np
    import polars as pl

    scores = np.random.default_rng(0).random((rows, COLUMNS))
    ids = pl.format("q{}", pl.int_range(rows)).alias("example_id")
    pl.DataFrame(scores, schema=NAMES).select(ids, pl.all()).write_csv(path)


def write_long(path, examples):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    cell = pl.Series(random.permutation(examples * MODELS))
    frame = pl.select(
        example_id=pl.format("question-{}", cell // MODELS),
        model=pl.format("model_{}", cell % MODELS),
        score=pl.Series(random.random(len(cell)).round(6)),
    )
    (frame.write_ndjson if path.suffix == ".jsonl" else frame.write_csv)(path)


def write_parquet(path, rows):
    """One row group, as pyarrow saves a million rows: the hard case for memory."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = np.empty((COLUMNS, rows), dtype=np.uint8)
    for start, block in losses(rows, 10_000):
        table[:, start : start + len(block)] = block.T
    columns = {name: table[at] for at, name in enumerate(NAMES)}
    pq.write_table(pa.table({"example_id": np.arange(rows), **columns}), path)


def made(write, path, rows):
    """Write in another process, since a child starts with its parent's peak memory."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write, path, round(rows)).result()
    return path


def run(*command):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9)


def best_of(times, *commands):
    """The commands take turns, so that other load on the machine falls on all alike."""
    rounds = [[run(*command) for command in commands] for _ in range(times)]
    return [min(costs, key=lambda cost: cost.processor) for costs in zip(*rounds, strict=True)]


def certify(path, direction="--losses"):
    return *RISKCERT, "certify", path, direction


def show(name, cost, baseline_name, baseline, target):
    print(f"{baseline_name:28}{baseline}\n{name:28}{cost}")
    ratios = cost.wall / baseline.wall, cost.processor / baseline.processor
    print(f"  ratio {ratios[0]:.2f} (processor {ratios[1]:.2f}); target: {target}", flush=True)


def against_reading(path, target):
    reader = "read_ndjson" if path.suffix == ".jsonl" else "read_csv"
    baseline = sys.executable, "-c", READ.format(reader), path
    ours, theirs = best_of(3, certify(path, "--scores"), baseline)
    print(f"{path.name}, {path.stat().st_size / 1e6:.0f} MB")
    show("riskcert certify", ours, f"polars.{reader}", theirs, f"at most {target}, under 1 GB")


def digits(folder, share):
    against_reading(made(write_csv, folder / "digits.csv", share * ROWS), 2)


def fractions(folder, share):
    against_reading(made(write_fractions, folder / "fractions.csv", share * 11_000), 2)


def long(folder, share):
    against_reading(made(write_long, folder / "long.csv", share * 300_000), 3)


def lines(folder, share):
    against_reading(made(write_long, folder / "long.jsonl", share * 150_000), 3)


def rows(folder, share):
    paths = [made(write_csv, folder / f"{times}.csv", share * times * ROWS) for times in (1, 10)]
    small, large = best_of(2, *map(certify, paths))
    show("ten times the rows", large, "the digits", small, "at most 11, under 1 GB")


def parquet(folder, share):
    cost = run(*certify(made(write_parquet, folder / "billion.parquet", share * 10 * ROWS)))
    print(f"{'Parquet':28}{cost}\n  target: under 1 GB")


def start(_folder, _share):
    ours, theirs = best_of(5, (*RISKCERT, "--help"), (sys.executable, "-c", "import scipy.stats"))
    show("riskcert --help", ours, "import scipy.stats", theirs, "below 1")


if __name__ == "__main__":
    every = digits, fractions, long, lines, rows, parquet, start
    benchmarks = {each.__name__: each for each in every}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    # Installing compiles a package, as it did the baselines, but not an editable checkout.
    compileall.compile_dir(str(files("riskcert")), quiet=1)
    for name in arguments.names or benchmarks:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            benchmarks[name](Path(folder), arguments.share)
