"""Run one Python job at several sizes, smallest first, and report each cost as a line of JSON."""

import cProfile
import gc
import json
import pstats
import resource
import sys
import time
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl

import riskcert
from benchmarks.speed import inputs
from benchmarks.speed.runner import peak_mb


def measure(setup, call, charge, values, profile):
    names = {key: Path(each) if isinstance(each, str) else each for key, each in values.items()}
    names |= {"np": np, "pl": pl, "riskcert": riskcert, "inputs": inputs}
    names["rng"] = np.random.default_rng([values["seed"], values["n"]])
    exec(setup, names)
    compiled = compile(call, "<call>", "exec")
    gc.collect()
    with cProfile.Profile() if profile else nullcontext() as profiler:
        start = time.process_time()
        exec(compiled, names)
        seconds = time.process_time() - start
    if profile:
        pstats.Stats(profiler).sort_stats("cumulative").print_stats(40)
    return seconds * eval(charge, names), peak_mb(resource.getrusage(resource.RUSAGE_SELF))


if __name__ == "__main__":
    order = json.loads(sys.argv[1])
    for size, values in order["sizes"].items():
        profile = order["profile"] and size == list(order["sizes"])[-1]
        with redirect_stdout(sys.stderr):
            cost = measure(order["setup"], order["call"], order["charge"], values, profile)
        print(json.dumps([size, *cost]), flush=True)
