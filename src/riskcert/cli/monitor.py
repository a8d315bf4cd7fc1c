"""riskcert monitor"""

import contextlib
import math
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from riskcert.cli.flags import AsJson, Output, with_flags_for
from riskcert.cli.output import Explain, deliver, note
from riskcert.errors import InputError, refusal

_ASKING = ("delta", "baseline", "min_score", "max_risk", "require", "predictor", "note")
_PRIOR = ("prior", "tried", "attempts")
_READING = ("direction", "loss_range", "missing", "assume", "strict", "header", "totals", "decimal")
_COLUMNS = ("id", "value", "label", "only", "ignore", "keep")


@with_flags_for(*_ASKING, *_PRIOR, *_READING, *_COLUMNS)
def monitor(
    file: Annotated[
        str, typer.Argument(metavar="[FILE]", help="CSV or JSON Lines; - is standard input.")
    ] = "-",
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="At the file's end, wait for more rows.")
    ] = False,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep the state here, and resume from it if it exists."),
    ] = None,
    sequence: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Holds consecutive row numbers. Default: seq."),
    ] = None,
    every: Annotated[
        float, typer.Option(metavar="SECONDS", help="Report the bounds this often.")
    ] = 2.0,
    output: Output = None,
    as_json: AsJson = False,
    explain: Explain = False,
    **options: Any,
) -> None:
    """Keep bounds on results as they arrive, and stop as soon as a target is decided.

    The bounds hold at every moment at once, provided that the distribution does not drift. Rows
    that are already there are all read before a verdict.

    Exit status: 0 certified, or no target; 1 ruled out, or ended undecided; 2 bad input.
    """
    from riskcert.monitoring.assignment import Assignment
    from riskcert.monitoring.feeds import open_feed
    from riskcert.monitoring.session import Session
    from riskcert.monitoring.state import locked

    if not 0 <= every <= math.inf:
        raise refusal("Give {every=} a number of seconds, or inf for no reports.")
    _check_paths(file, state, output)
    asked = Assignment(options, sequence, state)
    with locked(state), _interruptions() as interrupted:
        session = Session(open_feed(file, follow=follow), asked, note)
        certificate = session.run(every, interrupted)
    conclusion = session.target.conclusion(certificate, session.verdict)
    try:
        deliver(certificate, as_json=as_json, output=output, explain=explain)
    except typer.Exit:
        typer.echo(conclusion, err=as_json)
        raise
    if certificate.gate:
        typer.echo(conclusion, err=as_json)


def _check_paths(file: str, state: Path | None, output: Path | None) -> None:
    """A monitor may run for days: find out now if its result would be lost or destroy something."""
    paths = [os.path.realpath(path) for path in (file != "-" and file, state, output) if path]
    if len(set(paths)) < len(paths):
        raise refusal("The input, {state=} and {output=} must be different files.")
    for path in filter(None, (state, output)):
        if path.is_dir() or not os.access(Path(os.path.realpath(path)).parent, os.W_OK):
            raise InputError(f"Cannot write {path}. Name a file in a folder that is writable.")


@contextlib.contextmanager
def _interruptions() -> Iterator[Callable[[], bool]]:
    """Ctrl-C and SIGTERM only ask to stop, so that they never fall in the middle of a batch."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda caught, _frame: received.append(caught))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
