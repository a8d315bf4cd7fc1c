"""riskcert audit"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskcert.cli.flags import AsJson, with_flags_for
from riskcert.errors import InputError

if TYPE_CHECKING:
    from riskcert.audit import Finding

_VERDICTS = {
    ("holds", False): "ok",
    ("holds", True): "FAILS",
    ("fails", False): "not seen",
    ("fails", True): "caught",
    ("unproved", False): "unproved",
    ("unproved", True): "refuted",
}
_COLUMNS = ("method", "problem", "n", "samples", "failure rate", "interval", "slack", "verdict")


@with_flags_for("delta")
def audit(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[METHOD]...", help="Methods and pitfalls. Default: all of them."),
    ] = None,
    function: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:NAME",
            help="Run and audit your own NAME(risk=, kl=, n=, delta=). MODULE:NAME works too.",
        ),
    ] = None,
    anytime: Annotated[
        bool, typer.Option("--anytime", help="Also try your function under optional stopping.")
    ] = False,
    samples: Annotated[
        int, typer.Option(metavar="N", help="Samples for each simulated problem.")
    ] = 1000,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the simulations.")] = 0,
    list_names: Annotated[bool, typer.Option("--list", help="List the names and stop.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure how often methods fail where the true risk is known.

    Exits 1 if a method that should hold, or your function, fails significantly more than δ.
    """
    import msgspec

    from riskcert.audit import measure, methods

    if list_names:
        for name, expected in methods().items():
            typer.echo(f"{name:<28}{expected}")
        return
    if function is not None and names:
        raise InputError("Give the names of methods or --function, not both.")
    delta = options.get("delta", 0.05)
    method = names or None if function is None else _loaded(function)
    findings = measure(method, delta, samples=samples, seed=seed, anytime=anytime, progress=True)
    if as_json:
        rows = [msgspec.to_builtins(f) | {"exceeds_delta": f.exceeds_delta} for f in findings]
        typer.echo(msgspec.json.format(msgspec.json.encode(rows), indent=1))
    else:
        _show(findings, delta)
    if "FAILS" in map(_verdict, findings):
        raise typer.Exit(1)


def _loaded(reference: str) -> Callable[..., Any]:
    import pkgutil
    import runpy

    home, _, name = reference.rpartition(":")
    remedy = "Give FILE.py:NAME or MODULE:NAME, where NAME is a function."
    try:
        found = (
            runpy.run_path(home).get(name)
            if home.endswith(".py")
            else pkgutil.resolve_name(reference)
        )
    except Exception as error:
        raise InputError(
            f"Cannot load {reference}: {type(error).__name__}: {error}. {remedy}"
        ) from error
    if not callable(found):
        raise InputError(f"{reference} is not a function. {remedy}")
    function: Callable[..., Any] = found
    return function


def _verdict(finding: "Finding") -> str:
    return _VERDICTS[finding.expected, finding.exceeds_delta]


def _show(findings: Sequence["Finding"], delta: float) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from riskcert.text import printable

    table = Table(box=box.MARKDOWN)
    for title in _COLUMNS:
        words = title in ("method", "problem", "verdict")
        table.add_column(title, justify="left" if words else "right", overflow="fold")
    for found in findings:
        cells = (
            printable(found.method),
            found.problem if found.delta == delta else f"{found.problem}, δ = {found.delta}",
            str(found.n),
            str(found.samples or "exact"),
            f"{found.failure_rate:.4f}",
            "{:.4f}–{:.4f}".format(*found.interval) if found.samples else "",
            f"{found.mean_slack:.3f}",
            _verdict(found),
        )
        table.add_row(*map(Text, cells))
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a file or a pipe gets a Markdown table with no line folded
    with console.capture() as drawn:
        console.print(table)
    # The first and last lines are the table's blank edges.
    typer.echo("\n".join(drawn.get().splitlines()[1:-1]) + "\n")
    for sentence in _conclusions(findings, delta):
        typer.echo(printable(sentence))


def _conclusions(findings: Sequence["Finding"], delta: float) -> list[str]:
    def having(*verdicts: str) -> str:
        return ", ".join(dict.fromkeys(f.method for f in findings if _verdict(f) in verdicts))

    simulated = sum(finding.samples or 0 for finding in findings)
    sentences = [f"δ = {delta!r}; {simulated:,} simulated samples; intervals hold at 99.999%."]
    if wrong := having("FAILS", "refuted"):
        sentences.append(f"Significantly above δ: {wrong}.")
    elif having("ok"):
        sentences.append("No method is significantly above δ. That is evidence, not a proof.")
    if caught := having("caught"):
        sentences.append(f"Pitfalls caught: {caught}.")
    if unseen := having("not seen"):
        sentences.append(f"Invalid, though not above δ on every problem here: {unseen}.")
    if unproved := having("unproved"):
        sentences.append(f"Not seen to fail, but unproved and so never issued: {unproved}.")
    return sentences
