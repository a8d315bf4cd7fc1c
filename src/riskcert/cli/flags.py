"""Flags from the options' declarations."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskcert.api.keywords import SAMPLED, among, declared
from riskcert.errors import InputError, refusal
from riskcert.messages import flag_of
from riskcert.options import COMMON, OUTPUT

if TYPE_CHECKING:
    from riskcert.evidence.table import LossTable

Command = Callable[..., None]

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="Tables, harness logs, folders or quoted globs; - is standard input.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.", rich_help_panel=OUTPUT)]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Save the certificate.", rich_help_panel=COMMON
    ),
]


def _weights(path: Path) -> Any:
    from riskcert.readers.weights import read_weights

    return read_weights(path)


def _notes(notes: list[str]) -> dict[str, str]:
    found = {key: value for key, sign, value in (n.partition("=") for n in notes) if key and sign}
    if len(found) < len(notes):
        raise InputError("Give each note as KEY=VALUE, with a key of its own.")
    return found


# Where a command line gives a value in another form than Python does: its type, and the conversion.
_TYPED: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "prior": (Path | None, _weights),
    "posterior": (Path | None, _weights),
    "shares": (Path | None, _weights),
    "note": (list[str] | None, _notes),
    "metric": (list[str] | None, ",".join),
    "filter": (list[str] | None, ",".join),
    "manifest": (Path | None, str),
}
_DIRECTIONS = {"scores": "Higher values are better.", "losses": "Lower values are better."}


def _parameters(name: str) -> list[inspect.Parameter]:
    def parameter(name: str, kind: Any, default: Any, flag: Any) -> inspect.Parameter:
        annotation = Annotated[kind, flag]
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )

    kind, default, text, group, metavar = declared()[name]
    if name == "direction":
        return [
            parameter(
                word, bool, False, typer.Option(f"--{word}", help=text, rich_help_panel=group)
            )
            for word, text in _DIRECTIONS.items()
        ]
    if default == ():
        kind, default, text = list[str] | None, None, f"{text} Repeatable."
    kind = _TYPED[name][0] if name in _TYPED else _bare(kind)
    flag = flag_of(name) + f"/--no-{name}" * (kind == bool | None)
    if metavar is None and "Literal" not in str(kind) and kind not in (bool, bool | None):
        metavar = "FILE" if kind == Path | None else "NAME"
    option = typer.Option(flag, help=text, metavar=metavar, rich_help_panel=group)
    return [parameter(name, kind, default, option)]


def _bare(kind: Any) -> Any:
    """Without the limits that a file's schema has. The library checks those in better words."""
    parts = typing.get_args(kind)
    if typing.get_origin(kind) is Annotated:
        return _bare(parts[0])
    return _bare(parts[0]) | None if type(None) in parts else kind


def with_flags_for(*names: str) -> Callable[[Command], Command]:
    """Give a command these flags. Those that were used arrive in `**options`, as keywords."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command, eval_str=True).parameters.values()
        added = [each for name in names for each in _parameters(name)]

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            given = {each.name: arguments.pop(each.name) for each in added}
            used = {e.name: given[e.name] for e in added if given[e.name] not in (e.default, [])}
            directions = [word for word in _DIRECTIONS if used.pop(word, False)]
            if len(directions) > 1:
                raise refusal("Give {direction='scores'} or {direction='losses'}, not both.")
            used = {name: _TYPED[name][1](v) if name in _TYPED else v for name, v in used.items()}
            if directions:
                used["direction"] = directions[0]
            command(**arguments, **used)

        parameters = [*(each.replace(kind=each.KEYWORD_ONLY) for each in own), *added]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def opened(
    sources: Sequence[str], options: Mapping[str, Any]
) -> tuple["LossTable", dict[str, Any]]:
    """The table, once the user is told what was read, and the options that are not for reading."""
    from riskcert.api.pipeline import table_of
    from riskcert.cli.output import note
    from riskcert.rules.budget import Budget

    Budget(options.get("delta", 0.05))  # refused before a large table is read
    table = table_of(sources, options, progress=True)
    for text in table.notes:
        note(text)
    return table, among(options, tuple(options.keys() - {*SAMPLED}))
