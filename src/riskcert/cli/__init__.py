"""The command line: parse, call the library, render."""

import contextlib
import gc
import io
import signal
import sys


def main() -> None:
    """Exit status 1 says that a gate or a verification failed, so no accident may end with it."""
    # Left to itself, SIGTERM would end the process before its scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    gc.set_threshold(100_000)  # loading libraries makes many objects, and next to no garbage
    try:
        from riskcert.cli.app import app

        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")  # not every console has δ
        app(prog_name="riskcert")
    except SystemExit as ending:
        from typer import Exit

        # Our own verdicts come from an Exit. Typer and Rich also give 1 for a closed pipe.
        if ending.code == 1 and not isinstance(ending.__context__, Exit):
            sys.exit(2)
        raise
    except KeyboardInterrupt:
        sys.exit(130)
    except BaseException:  # a panic in Polars is not an Exception
        with contextlib.suppress(Exception):
            sys.excepthook(*sys.exc_info())
        sys.exit(2)
    finally:
        gc.freeze()  # or leaving would search every library for cycles, which takes 0.15 s
