"""The arguments and flags that every command which reads results shares."""

import functools
import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from riskcert.errors import InputError

if TYPE_CHECKING:
    from riskcert.certificate.protocol import Scope
    from riskcert.certificate.reading import Measure
    from riskcert.evidence.table import LossTable

_RESULTS = "Reading results"
_COLUMNS = "Naming columns (found by name unless given)"
_FILES = "Settling how a file was saved"
_LOGS = "Choosing from harness logs"


def _flag(name: str, panel: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


def _column(name: str, text: str) -> Any:
    return _flag(name, _COLUMNS, text, "COLUMN")


def _open(
    scope: "Scope | Measure | None",
    /,
    *,
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Tables, harness logs, folders or quoted globs; - is standard input.",
            show_default=False,
        ),
    ],
    scores: Annotated[bool, _flag("--scores", _RESULTS, "Higher values are better.")] = False,
    losses: Annotated[bool, _flag("--losses", _RESULTS, "Lower values are better.")] = False,
    loss_range: Annotated[
        tuple[float, float] | None,
        _flag("--range", _RESULTS, "The range that a value can take. Default: 0 1.", "LO HI"),
    ] = None,
    missing: Annotated[
        Literal["refuse", "worst"],
        _flag("--missing", _RESULTS, "Refuse missing results (default), or count them as worst."),
    ] = "refuse",
    cluster: Annotated[
        str | None,
        _flag("--cluster", _RESULTS, "Examples that share this column are one unit.", "COLUMN"),
    ] = None,
    repeats: Annotated[
        Literal["mean", "all"] | None,
        _flag("--repeats", _RESULTS, "Average an example's repeats (default), or all must pass."),
    ] = None,
    assume: Annotated[
        list[str] | None, _flag("--assume", _RESULTS, "Declare what a refusal asks.", "FACT")
    ] = None,
    strict: Annotated[
        bool, _flag("--strict", _RESULTS, "Refuse where there would be a warning.")
    ] = False,
    manifest: Annotated[
        Path | None,
        _flag("--manifest", _RESULTS, "From riskcert split: refuse its tuning rows.", "FILE"),
    ] = None,
    scheduler: Annotated[
        str | None, _flag("--scheduler", _RESULTS, "Read on this Dask cluster.", "ADDRESS")
    ] = None,
    id: Annotated[
        list[str] | None, _column("--id", "Identifies the example. Repeat for a compound id.")
    ] = None,
    candidate: Annotated[
        list[str] | None, _column("--candidate", "Names the candidate in a long table. Repeatable.")
    ] = None,
    value: Annotated[str | None, _column("--value", "Holds the score or loss.")] = None,
    label: Annotated[
        str | None, _column("--label", "Holds the right answer; the rest are predictions.")
    ] = None,
    only: Annotated[
        list[str] | None,
        _flag("--only", _COLUMNS, "These are the candidates. Repeatable; * is a wildcard.", "NAME"),
    ] = None,
    ignore: Annotated[
        list[str] | None, _column("--ignore", "Leave this out. Repeatable; * is a wildcard.")
    ] = None,
    keep: Annotated[
        list[str] | None, _column("--keep", "A candidate, whatever it looks like. Repeatable.")
    ] = None,
    header: Annotated[
        bool | None, _flag("--header/--no-header", _FILES, "Whether the first row holds names.")
    ] = None,
    totals: Annotated[
        Literal["skip", "keep"] | None,
        _flag("--totals", _FILES, "Skip rows that look like totals, or keep them as examples."),
    ] = None,
    files: Annotated[
        Literal["parts", "candidates"] | None,
        _flag("--files", _FILES, "Files with equal columns: one table's parts, or one model each."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None,
        _flag("--decimal", _FILES, "The decimal mark; the other one groups thousands."),
    ] = None,
    encoding: Annotated[
        str | None, _flag("--encoding", _FILES, "The text encoding, such as cp1251.", "NAME")
    ] = None,
    sheet: Annotated[str | None, _flag("--sheet", _FILES, "The workbook's sheet.", "NAME")] = None,
    task: Annotated[
        list[str] | None, _flag("--task", _LOGS, "The task. Repeat to pool several.", "NAME")
    ] = None,
    metric: Annotated[
        list[str] | None,
        _flag("--metric", _LOGS, "The metric or scorer. Repeat for pooled tasks.", "[TASK=]NAME"),
    ] = None,
    filter: Annotated[
        list[str] | None,
        _flag("--filter", _LOGS, "The filter of lm-eval, or the split of HELM.", "[TASK=]NAME"),
    ] = None,
) -> "LossTable":
    from msgspec.structs import replace

    from riskcert.certificate.protocol import reading_for
    from riskcert.certificate.reading import Measure
    from riskcert.cli.output import note
    from riskcert.readers.opening import read_options, read_with

    if scores and losses:
        raise InputError("Give --scores (higher is better) or --losses (lower is), not both.")
    options = read_options(
        direction="scores" if scores else "losses" if losses else None,
        loss_range=loss_range,
        missing=missing,
        cluster=cluster,
        repeats=repeats,
        id=id or (),
        candidate=candidate or (),
        value=value,
        label=label,
        only=only or (),
        ignore=ignore or (),
        keep=keep or (),
        header=header,
        totals=totals,
        files=files,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        task=task or (),
        metric=",".join(metric or ()) or None,
        filter=",".join(filter or ()) or None,
        assume=assume or (),
        strict=strict,
        manifest=manifest,
    )
    if isinstance(scope, Measure):
        options = replace(options, measures=(scope,))
    elif scope:
        options = reading_for([scope], options)
    table = read_with(sources, options, scheduler=scheduler, progress=True)
    for text in table.notes:
        note(text)
    return table


def with_table(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, a LossTable, by FILE... and the reading flags."""
    _, *reading = inspect.signature(_open).parameters.values()
    table, *own = _keywords(command)

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from riskcert.certificate.protocol import Scope, checked_scope
        from riskcert.certificate.reading import confidence_measure

        scope: Scope | Measure | None = checked_scope(*map(arguments.get, Scope.__struct_fields__))
        if "confidence" in arguments:
            scope = confidence_measure(arguments["confidence"])
        opened = _open(scope, **{each.name: arguments.pop(each.name) for each in reading})
        command(**{table.name: opened}, **arguments)

    return _taking([*own, *reading], run)


def with_pilot(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_table`, for a table that is optional. Without one, the command gets --range."""
    _, sources, *flags = inspect.signature(_open).parameters.values()
    files = Annotated[
        list[str] | None, _flag("--pilot", _RESULTS, "Results like those to come.", "FILE")
    ]

    @functools.wraps(command)
    def run(*, sources: list[str] | None, **arguments: Any) -> None:
        given = {flag.name: arguments.pop(flag.name) for flag in flags}
        if sources:
            from riskcert.certificate.protocol import checked_scope

            scope = checked_scope(None, None, None, arguments.get("judge"))
            return command(_open(scope, sources=sources, **given), None, **arguments)
        if any(given[flag.name] != flag.default for flag in flags if flag.name != "loss_range"):
            raise InputError("The flags for reading results are for a file. Give --pilot FILE too.")
        return command(None, given["loss_range"], **arguments)

    pilot = sources.replace(annotation=files, default=None)
    return _taking([*_keywords(command)[2:], pilot, *flags], run)


def _keywords(command: Callable[..., None]) -> list[inspect.Parameter]:
    # An annotation may name a class that is imported only for type checking.
    hints = typing.get_type_hints(command, localns={"LossTable": object}, include_extras=True)
    own = inspect.signature(command).parameters.values()
    return [each.replace(kind=each.KEYWORD_ONLY, annotation=hints[each.name]) for each in own]


def _taking(parameters: list[inspect.Parameter], run: Callable[..., None]) -> Callable[..., None]:
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
