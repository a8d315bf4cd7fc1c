"""Real processes and files that change while they are watched."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from riskcert import InputError, Monitor
from riskcert.monitoring import feeds

LOSSES = (np.random.default_rng(0).random((60_000, 2)) < 0.2).astype(int)
LINES = [f"{number},{a},{b}\n".encode() for number, (a, b) in enumerate(LOSSES.tolist())]
HEADER = b"seq,a,b\n"

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def start(tmp_path):
    started = []

    def process(*flags):
        command = [sys.executable, "-m", "riskcert", "monitor", "--losses", "--json", *flags]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes))
        return started[-1]

    yield process
    for each in started:
        with each:
            each.kill()


def wait_for_rows(state, count):
    """Also shows that the state can be opened at any moment."""
    deadline = time.monotonic() + 60
    while not (state.exists() and Monitor.load(state).n >= count):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def hash_of(count):
    monitor = Monitor(["a", "b"])
    monitor.update(LOSSES[:count])
    return monitor.certify().data_hash


def dribble(write, content, stop):
    """Pieces that end in the middle of lines."""
    with suppress(OSError, ValueError):
        for place in range(0, len(content), 997):
            write(content[place : place + 997])
            stop.wait(0.01)


@needs_signals
@pytest.mark.parametrize("source", ["file", "pipe"])
def test_no_row_is_lost_or_counted_twice_across_kills(start, tmp_path, source):
    state, path, content = tmp_path / "state", tmp_path / "in.csv", HEADER + b"".join(LINES)
    hurry, counted, writers = threading.Event(), 0, []
    with path.open("wb", buffering=0) as file:
        for number, delay in [(signal.SIGINT, 0.13), (signal.SIGKILL, 0.51)]:
            if source == "file":
                process, feed = (
                    start("in.csv", "--follow", "--state", "state"),
                    (file.write, content),
                )
            else:
                process = start("--state", "state")
                replay = HEADER * (delay < 0.2) + b"".join(LINES[max(counted - 50, 0) :])
                feed = (process.stdin.write, replay)
            if source == "pipe" or not writers:
                writers.append(threading.Thread(target=dribble, args=(*feed, hurry)))
                writers[-1].start()
            wait_for_rows(state, min(counted + 1, len(LINES)))
            time.sleep(delay)
            process.send_signal(number)
            process.wait(60)
            counted = Monitor.load(state).n
            assert Monitor.load(state).certify().data_hash == hash_of(counted)
        hurry.set()
        for writer in writers:
            writer.join()
    last = start("in.csv" if source == "file" else "-", "--state", "state")
    printed, _ = last.communicate(content if source == "pipe" else None, 60)
    assert json.loads(printed)["data_hash"] == hash_of(len(LINES))


@needs_signals
@pytest.mark.parametrize(
    ("number", "flags", "status"), [("SIGINT", [], 0), ("SIGTERM", ["--max-risk", "0.2"], 1)]
)
def test_an_interrupt_gives_the_certificate_so_far(start, tmp_path, number, flags, status):
    process = start("--state", "state", *flags)
    process.stdin.write(HEADER + b"".join(LINES[:20]) + b"20,0,")
    wait_for_rows(tmp_path / "state", 20)
    process.send_signal(getattr(signal, number))
    assert process.wait(60) == status
    assert json.loads(process.stdout.read())["data_hash"] == hash_of(20)


def test_a_trickle_is_acted_on_while_the_pipe_stays_open(start):
    process = start("--max-risk", "0.9", "--every", "0")
    expected = Monitor()
    while expected.verdict(max_risk=0.9) == "undecided":
        expected.update(0)
        process.stdin.write(b"0\n")
        assert expected.n > 1 or b"taken as results" in process.stderr.readline()
        assert process.stderr.readline().startswith(b"n = %d:" % expected.n)
    assert process.wait(60) == 0


def test_a_pipe_resumes_only_by_unbroken_numbers_in_the_same_columns(start, tmp_path):
    def errors_of(content):
        process = start("--state", "state")
        _, errors = process.communicate(content, 60)
        assert process.returncode == 2
        return errors.decode()

    assert "needs a sequence number" in errors_of(b"a,b\n0,1\n")
    gap = errors_of(HEADER + b"".join(LINES[:3] + LINES[4:6]))
    assert "Line 5 of standard input: its sequence number is 4, but the next must be 3" in gap
    assert "same columns in the same order" in errors_of(b"seq,b,a\n" + LINES[3])
    assert Monitor.load(tmp_path / "state").certify().data_hash == hash_of(3)


@pytest.mark.parametrize(
    ("first", "second", "n"),
    [(b"1,0\n2,0\nbad\n", b"1,0\n2,0\n3,0\n4,0\n", 4), (b"bad\n2,0\n", b"bad\n2,0\n", 2)],
)
def test_a_line_counted_as_worst_is_not_counted_again(start, first, second, n):
    for rows in (first, second):
        printed, _ = start("--state", "state", "--missing", "worst").communicate(
            b"seq,a\n" + rows, 60
        )
    assert (json.loads(printed)["n"], json.loads(printed)["empirical_risk"]) == (n, 1 / n)


@pytest.fixture
def followed(tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_WAIT_SECONDS", 0)
    path = tmp_path / "in.csv"
    path.write_bytes(b"a\n0\n1\n0.")
    source = feeds.GrowingFile(path, follow=True)
    source.receive()
    assert source.lines() == b"a\n0\n1\n"
    source.take(3)
    return path, source


@pytest.mark.parametrize("replaced", [False, True])
def test_a_followed_file_may_be_rewritten_longer(followed, replaced):
    path, source = followed
    written = path.with_name("new") if replaced else path
    written.write_bytes(b"a\n0\n1\n0.5\n")
    written.replace(path)
    source.receive()
    assert source.lines() == b"0.5\n"


@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize("content", [b"a\n", b"a\n1\n1\n0.5\n"])
def test_a_followed_file_may_not_be_cut_or_changed(followed, replaced, content):
    path, source = followed
    written = path.with_name("new") if replaced else path
    written.write_bytes(content)
    written.replace(path)
    with pytest.raises(InputError, match="no longer begins"):
        source.receive()


def test_two_monitors_cannot_share_a_state(start, tmp_path):
    first = start("--state", "state")
    first.stdin.write(HEADER + b"".join(LINES[:20]))
    wait_for_rows(tmp_path / "state", 20)
    second = start("--state", "state")
    _, errors = second.communicate(b"".join(LINES[20:30]), 60)
    assert (second.returncode, b"Another monitor is using state" in errors) == (2, True)
    assert Monitor.load(tmp_path / "state").n == 20
