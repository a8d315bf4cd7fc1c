"""The commands, and the exit status of each kind of error."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from riskcert.cli.help import GroupedHelp
from riskcert.cli.output import note
from riskcert.cli.overwriting import check_output
from riskcert.errors import RiskcertError, VerificationError
from riskcert.messages import as_flag

_COMMANDS = {
    "certify": "tables",
    "verify": "verify",
    "compare": "tables",
    "gate": "tables",
    "rank": "tables",
    "threshold": "tables",
    "race": "race",
    "plan": "plan",
    "split": "split",
    "monitor": "monitor",
    "audit": "audit",
    "report": "report",
    "bound": "bound",
}
"""The module of each."""


class _Commands(TyperGroup):
    """Only the command that is run is loaded."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, name: str) -> Any:
        if name not in _COMMANDS:
            return None
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        command = pkgutil.resolve_name(f"riskcert.cli.{_COMMANDS[name]}:{name}")
        alone.command(cls=GroupedHelp)(_with_exit_status(command))
        return typer.main.get_command(alone)


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"riskcert {version('riskcert')}")
        raise typer.Exit


@app.callback()
def _riskcert(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Risk certificates that stay true after you pick the best model on the same data.

    Exit status: 0 done; 1 a gate or a verification failed; 2 anything else, such as bad input.
    """


def _with_exit_status(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            check_output(command.__name__, arguments.get("output"))
            command(**arguments)
        except VerificationError as error:
            note(f"The certificate does not hold: {error.spelled(as_flag)}.")
            raise typer.Exit(1) from error
        except RiskcertError as error:
            note(f"Error: {error.spelled(as_flag)}")
            raise typer.Exit(2) from error
        except MemoryError as error:
            note("Error: out of memory. Give less data at a time, or use a larger machine.")
            raise typer.Exit(2) from error
        except BrokenPipeError as error:  # the reader has gone, and wants no more words
            raise typer.Exit(2) from error
        except OSError as error:
            note(f"Error: {error}. Check the path, its permissions and the space on its disk.")
            raise typer.Exit(2) from error

    return run
