"""Time every command and public call beside a baseline, and list them worst first.

A cell is "ours/baseline s = ratio, ours/baseline MB", in processor seconds and peak memory. Growth
is that of time and of memory from the usual input to the large one. The exit status is 1 if a job
fails or overruns. docs/benchmarks/speed.md has the method.
"""

import argparse
import compileall
import io
import math
import secrets
import subprocess
import tempfile
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

from rich.console import Console
from rich.progress import track

from benchmarks.speed.cases import CASES
from benchmarks.speed.declarations import COMMAND, PYTHON, SIZES
from benchmarks.speed.runner import ROOT, Cost, Runner
from benchmarks.speed.table import Row, markdown


def parser():
    result = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = result.add_argument
    add("names", nargs="*", metavar="CASE", help="names or patterns, such as 'rank*'; default: all")
    add("--list", action="store_true", help="list the cases and their inputs, and stop")
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--only", choices=(COMMAND, PYTHON), help="time one interface")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="of the inputs; default: fresh")
    add("--release", metavar="REVISION", help="the git revision that `rank` is set against")
    add(
        "--limit",
        type=float,
        default=300,
        metavar="SECONDS",
        help="by the clock, for each process (300)",
    )
    add("--rounds", type=int, default=1, help="keep the least time of so many (1)")
    add("--jobs", type=int, default=2, help="processes at once (2)")
    add("--profile", action="store_true", help="profile each Python call at its largest size")
    add("--markdown", type=Path, metavar="FILE", help="also write the table there")
    return result


def checked_out(revision, folder):
    git = ["git", "-C", ROOT, "archive", "--format=zip", revision, "src"]
    archive = subprocess.run(git, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(
            f"git has no revision {revision}. Give --release another, or leave it out."
        )
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
    return folder / "src"


def in_parallel(work, items, title, jobs):
    console, pool = Console(stderr=True), ThreadPoolExecutor(jobs)
    try:
        results = track(pool.map(work, items), title, len(items), console=console)
        for done, result in enumerate(results, 1):
            if not console.is_terminal and done % 10 == 0:
                console.print(f"{title}: {done} of {len(items)}")
            yield result
    finally:
        pool.shutdown(cancel_futures=True)


def seconds(outcome):
    return outcome.seconds if isinstance(outcome, Cost) else math.inf


def measured(runner, chosen, rounds, jobs):
    """A job that several cases share is run once a round, and before any that reads its result."""
    wanted = [(job, way) for case, way in chosen for job in (case.job, case.baseline)]
    wanted += [(job.issuer, way) for job, way in wanted if job.issuer]
    wanted = list(dict.fromkeys(wanted))
    files = list({job.input for job, _ in wanted if job.input.write})
    list(in_parallel(runner.make, files, "Making inputs", jobs))
    stages = {
        "Timing": [each for each in wanted if not each[0].issuer],
        "Timing work on certificates": [each for each in wanted if each[0].issuer],
    }
    best = defaultdict(dict)
    for title, stage in [*stages.items()] * rounds:
        results = in_parallel(lambda each: runner.measure(*each), stage, title, jobs)
        for each, outcomes in zip(stage, results, strict=True):
            for size, outcome in outcomes.items():
                best[each][size] = min(best[each].get(size, outcome), outcome, key=seconds)
    return [Row(case, way, best[case.job, way], best[case.baseline, way]) for case, way in chosen]


def main():
    given = parser().parse_args()
    for name in given.names:
        if not any(fnmatchcase(case.name, name) for case in CASES):
            parser().error(f"no case is called {name}; see --list")
    cases = [c for c in CASES if any(fnmatchcase(c.name, name) for name in given.names or "*")]
    if given.list:
        for case in cases:
            source = case.job.input
            counts = ", ".join(f"{source.n(size):,}" for size in SIZES)
            print(f"{case.name:36}{source.what}; n = {counts}")
        return 0
    chosen = [(c, way) for c in cases for way in c.job.interfaces if given.only in (None, way)]
    sizes = [size for size in SIZES if size in given.sizes]
    with tempfile.TemporaryDirectory() as name:
        release = given.release and checked_out(given.release, Path(name))
        # Installing compiles a package, as it did the baselines, but a checkout is not compiled.
        for source in filter(None, (ROOT / "src", release)):
            compileall.compile_dir(source, quiet=1)
        runner = Runner(Path(name), given.seed, sizes, given.limit, release, given.profile)
        rows = measured(runner, chosen, given.rounds, given.jobs)
    title = f"Seed {given.seed}; rounds: {given.rounds}; release: {given.release or 'not given'}.\n"
    print(*runner.profiles, title, markdown(rows, sizes, aligned=True), sep="\n", end="")
    if given.markdown:
        given.markdown.write_text(f"{title}\n{markdown(rows, sizes, aligned=False)}", "utf-8")
    return int(any(row.failures for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
