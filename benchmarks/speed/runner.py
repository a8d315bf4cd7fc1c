"""Make the inputs, and run each job in a process of its own."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.speed.declarations import COMMAND, PYTHON, Input, Job, short_name

ROOT = Path(__file__).parents[2]
WARM_UP = "warm-up"
"""A second tiny input. It loads the libraries, and leaves no answer that could be remembered."""


def peak_mb(usage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory_mb: float
    file_mb: float = 0


Outcome = Cost | str
"""A cost, or why there is none."""


@dataclass(frozen=True)
class Ending:
    output: str
    messages: str
    cost: Cost
    failure: str


@dataclass
class Runner:
    folder: Path
    seed: int
    sizes: list[str]
    limit: float
    release: Path | None = None
    profile: bool = False
    profiles: list[str] = field(default_factory=list)

    def make(self, source: Input) -> None:
        job = Job(source, call=source.write)
        ending = self._python(job, [WARM_UP, *self.sizes], profile=False)
        if ending.failure:
            raise SystemExit(f"Could not make {source.what}: {ending.failure}")

    def measure(self, job: Job, interface: str) -> dict[str, Outcome]:
        sizes = [size for size in self.sizes if size in job.sizes]
        if not sizes or interface not in job.interfaces or (job.in_release and not self.release):
            return {}
        if interface == COMMAND:
            return {size: self._command(job, size) for size in sizes}
        ending = self._python(job, [WARM_UP, *sizes], self.profile)
        if self.profile:
            self.profiles.append(f"{job.call}\n{ending.messages}")
        costs = {size: cost for size, *cost in map(json.loads, ending.output.splitlines())}
        return {
            size: Cost(*costs[size], self._file_mb(job, PYTHON, size))
            if size in costs
            else ending.failure
            for size in sizes
        }

    def _command(self, job: Job, size: str) -> Outcome:
        values = self._values(job, COMMAND, size)
        arguments = [word.format(**values) for word in shlex.split(job.command)]
        ending = self._run(job, arguments)
        cost = ending.cost
        return ending.failure or Cost(
            cost.seconds, cost.memory_mb, self._file_mb(job, COMMAND, size)
        )

    def _python(self, job: Job, sizes: list[str], profile: bool) -> Ending:
        order = {"setup": job.setup, "call": job.call, "charge": job.charge, "profile": profile}
        order["sizes"] = {size: self._values(job, PYTHON, size) for size in sizes}
        return self._run(job, ["-m", "benchmarks.speed.child", json.dumps(order)])

    def _saved(self, job: Job, interface: str, size: str) -> Path:
        return self.folder / f"{short_name(job)}-{interface}-{size}.json"

    def _file_mb(self, job: Job, interface: str, size: str) -> float:
        saved = self._saved(job, interface, size)
        return saved.stat().st_size / 1e6 if saved.exists() else 0

    def _values(self, job: Job, interface: str, size: str) -> dict[str, int | str]:
        beside = self.folder / f"{short_name(job.input)}-{size}"
        beside.mkdir(exist_ok=True)
        return {
            "n": job.input.tiny + 10 if size == WARM_UP else job.input.n(size),
            "seed": self.seed,
            "data": str(beside / f"results{job.input.suffix}"),
            "beside": str(beside),
            "out": tempfile.mkdtemp(dir=self.folder),
            "saved": str(self._saved(job, interface, size)),
            "issued": str(self._saved(job.issuer or job, interface, size)),
        }

    def _run(self, job: Job, arguments: list[str]) -> Ending:
        source = self.release if job.in_release else ROOT / "src"
        # Idle threads spin, which would count as work.
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        environment = os.environ | threads | {"PYTHONPATH": f"{source}{os.pathsep}{ROOT}"}
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": messages}
            process = subprocess.Popen([sys.executable, *arguments], env=environment, **streams)
            start, timer = time.monotonic(), threading.Timer(self.limit, process.kill)
            timer.start()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            timer.cancel()
            output.seek(0)
            messages.seek(0)
            printed, said = output.read(), messages.read()
        failure = ""
        if time.monotonic() - start >= self.limit:
            failure = f"over {self.limit:g} s"
        elif process.returncode:
            last = (said or printed).strip().rpartition("\n")[2]
            failure = f"exit {process.returncode}: {last}"
        cost = Cost(usage.ru_utime + usage.ru_stime, peak_mb(usage))
        return Ending(printed, said, cost, failure)
