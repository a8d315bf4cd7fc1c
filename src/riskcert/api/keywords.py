"""Which options each call takes. The command of the same name has them as flags."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import msgspec

from riskcert.certificate.reading import READING_OPTIONS, SAMPLING_OPTIONS, ReadOptions
from riskcert.certificate.scope import Scope
from riskcert.options import Settings

Result = TypeVar("Result")

READ = (*READING_OPTIONS, "scheduler")
SAMPLED = (*SAMPLING_OPTIONS, *READ)
_ASKED = ("tried", "attempts", "note")
_GATED = ("min_score", "max_risk", "require", "block_on")
_BOUND = ("bound", "learn_prior", "seed", "two_sided")
GUARANTEE = (*_BOUND, "prior", "lam", "tried", "attempts", *READ)
COMPARE = (*_GATED, *Scope.__struct_fields__, *_BOUND, *_ASKED, *SAMPLED)
CERTIFY = ("predictor", "posterior", "prior", "lam", *COMPARE)
RACE = ("delta", "baseline", *_GATED, "learn_prior", "seed", "two_sided", *_ASKED)
RANK = (*_ASKED, *READ)
THRESHOLD = ("attempts", "note", *READ)


class Declared(NamedTuple):
    kind: Any
    default: Any
    help: str
    group: str
    metavar: str | None


@functools.cache
def declared() -> dict[str, Declared]:
    found = {}
    for record in (Scope, ReadOptions, Settings):
        hints = get_type_hints(record, include_extras=True)
        for field in msgspec.structs.fields(record):
            kind, *marks = get_args(hints[field.name]) or [None]
            for mark in marks:
                if isinstance(mark, msgspec.Meta) and mark.description and mark.extra:
                    found[field.name] = Declared(
                        kind, field.default, mark.description, **mark.extra
                    )
    return found


def among(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}


def taking(*names: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Make a function's `**options` these keywords, in its signature and under its "Args"."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Result:
            if unknown := options.keys() - signature.parameters.keys():
                raise TypeError(
                    f"{function.__qualname__}() got an unexpected keyword argument {min(unknown)!r}"
                )
            return function(*arguments, **options)

        written = inspect.signature(function)
        *own, _ = written.parameters.values()
        added = {name: declared()[name] for name in names if name not in written.parameters}
        keywords = (
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for name, each in added.items()
        )
        signature = written.replace(parameters=[*own, *keywords])
        call.__signature__ = signature  # type: ignore[attr-defined]
        lines = "".join(f"{name}: {each.help}\n" for name, each in added.items())
        before, mark, after = (inspect.getdoc(function) or "").partition("\nReturns:")
        call.__doc__ = before + textwrap.indent(lines, "    ") + mark + after
        return call

    return decorate
