"""riskcert monitor"""

import contextlib
import math
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver, note
from riskcert.errors import InputError, refusal

if TYPE_CHECKING:
    from riskcert.certificate.document import Certificate
    from riskcert.monitoring.target import Target, Verdict


def monitor(
    file: Annotated[
        str,
        typer.Argument(metavar="[FILE]", help="CSV or JSON Lines; - is standard input."),
    ] = "-",
    scores: Annotated[bool, typer.Option("--scores", help="Higher values are better.")] = False,
    losses: Annotated[bool, typer.Option("--losses", help="Lower values are better.")] = False,
    loss_range: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LO HI", help="The range of a value. Default: 0 1."),
    ] = None,
    max_risk: options.MaxRisk = None,
    min_score: options.MinScore = None,
    require: options.Require = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Bound each other candidate's difference from this one."),
    ] = None,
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
    missing: Annotated[
        Literal["refuse", "worst"],
        typer.Option(help="Stop at a bad line or a missing result, or count it as the worst."),
    ] = "refuse",
    delta: options.Delta = 0.05,
    predictor: Annotated[
        Literal["best", "mixture"],
        typer.Option(help="Certify the best candidate or the best mixture of them."),
    ] = "best",
    prior: options.PriorFile = None,
    tried: options.Tried = None,
    attempts: options.Attempts = 1,
    id: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMN", help="Identifies the example. A repeat is refused."),
    ] = None,
    value: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Monitor this column alone.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="These are the candidates. Repeatable; * is a wildcard."),
    ] = None,
    assume: Annotated[
        list[str] | None, typer.Option(metavar="FACT", help="Declare what a refusal asks.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse where there would be a warning.")
    ] = False,
    totals: Annotated[
        Literal["skip", "keep"] | None,
        typer.Option(help="Skip rows labelled as totals, or keep them as examples."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave this out. Repeatable; * is a wildcard."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A candidate, whatever its name. Repeatable."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark.")
    ] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the first line is names.")
    ] = None,
    every: Annotated[
        float, typer.Option(metavar="SECONDS", help="Report the bounds this often.")
    ] = 2.0,
    notes: options.Notes = None,
    as_json: options.AsJson = False,
    output: options.Output = None,
) -> None:
    """Keep bounds on results as they arrive, and stop as soon as a target is decided.

    The bounds hold at every moment at once, provided that the distribution does not drift.
    Exit status: 0 certified, or no target; 1 ruled out, or ended undecided; 2 bad input.
    """
    from riskcert.monitoring.feeds import open_feed
    from riskcert.monitoring.session import Assignment, Session
    from riskcert.monitoring.state import locked
    from riskcert.monitoring.target import Target
    from riskcert.readers.opening import read_options
    from riskcert.readers.weights import read_weights
    from riskcert.rules.assembly import with_notes
    from riskcert.rules.budget import Budget

    if scores and losses:
        raise InputError("Give --scores (higher is better) or --losses (lower is), not both.")
    if not 0 <= every <= math.inf:
        raise refusal("Give {every=} a number of seconds, or inf for no reports.")
    _check_paths(file, state, output)
    asked = Assignment(
        reading=read_options(
            direction="scores" if scores else "losses" if losses else None,
            loss_range=loss_range,
            missing=missing,
            id=tuple(id or ()),
            value=value,
            ignore=tuple(ignore or ()),
            keep=tuple(keep or ()),
            only=tuple(only or ()),
            assume=assume or (),
            strict=strict,
            totals=totals,
            decimal=decimal,
            header=header,
        ),
        target=Target(max_risk, min_score, predictor, tuple(require or ())),
        budget=Budget(delta, attempts),
        prior=read_weights(prior) if prior else None,
        tried=tried,
        baseline=baseline,
        sequence=sequence,
        state=state,
    )
    with locked(state), _interruptions() as interrupted:
        session = Session(open_feed(file, follow=follow), asked, note)
        certificate = with_notes(session.run(every, interrupted), options.notes_of(notes))
    try:
        deliver(certificate, as_json=as_json, output=output)
    except typer.Exit:
        typer.echo(_conclusion(certificate, asked.target, session.verdict), err=as_json)
        raise
    if asked.target.is_set:
        typer.echo(_conclusion(certificate, asked.target, "certified"), err=as_json)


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


def _conclusion(certificate: "Certificate", target: "Target", verdict: "Verdict") -> str:
    what = "a" if certificate.claims[0].subject is None else "a difference in"
    goal = (
        f"{what} risk of at most {target.max_risk!r}"
        if target.min_score is None
        else f"{what} score of at least {target.min_score!r}"
    )
    rows = f"after {certificate.n} rows"
    if verdict == "certified":
        return f"Certified {rows}: {goal}."
    if verdict == "ruled out":
        if target.require in ((), ("best",)):
            return f"Ruled out {rows}: no candidate or mixture has {goal}."
        return f"Ruled out {rows}: a required candidate does not have {goal}."
    return f"Undecided {rows}: {goal} is neither certified nor ruled out. More rows may settle it."
