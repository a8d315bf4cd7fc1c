"""Sentences that name options. An option stays data until a front end spells it in its own way."""

import ast
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from string import Formatter

Setting = str | int | float | bool | tuple[str | int | float, ...] | None

_FLAGS = {"loss_range": "range", "lam": "lambda"}


@dataclass(frozen=True)
class Option:
    """An option by its keyword. A `value` of None names it without setting it."""

    name: str
    value: Setting = None


Speller = Callable[[Option], str]


def flag_of(name: str) -> str:
    return "--" + _FLAGS.get(name, name).replace("_", "-")


def as_flag(option: Option) -> str:
    """As the command line takes it."""
    import shlex

    if option.name == "direction":
        return f"--{option.value}" if option.value else "--scores or --losses"
    if option.value is False:
        return flag_of(f"no_{option.name}")
    if option.value is None or option.value is True:
        return flag_of(option.name)
    values = option.value if isinstance(option.value, tuple) else (option.value,)
    words = [shlex.quote(str(each)) for each in values]
    if option.name == "loss_range":
        words = [" ".join(words)]
    return " ".join(f"{flag_of(option.name)} {word}" for word in words)


def as_keyword(option: Option) -> str:
    """As a Python call takes it."""
    value = option.value
    written = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    if option.name == "loss_range" and isinstance(value, tuple):
        written = f"({', '.join(map(str, value))})"
    return f"{option.name}={'' if value is None else written}"


def as_key(option: Option) -> str:
    """As a protocol takes it."""
    if option.value is None:
        return f"the key {option.name}"
    return f"{option.name} = {json.dumps(option.value, ensure_ascii=False)}"


@dataclass(frozen=True)
class Message:
    """Text and options in turn. `str()` spells them for Python, and `+` joins two."""

    parts: tuple[str | Option, ...]

    @property
    def options(self) -> tuple[Option, ...]:
        return tuple(part for part in self.parts if isinstance(part, Option))

    def spelled(self, speller: Speller) -> str:
        return "".join(part if isinstance(part, str) else speller(part) for part in self.parts)

    def __str__(self) -> str:
        return self.spelled(as_keyword)

    def __add__(self, other: "Message | str") -> "Message":
        return Message(self.parts + as_message(other).parts)


def as_message(text: Message | str) -> Message:
    """A plain string is only ever text, whatever it holds."""
    return text if isinstance(text, Message) else Message((text,))


def say(template: str, /, **values: object) -> Message:
    """Fill in a literal template, as `str.format` would. A gap with `=` in it is an option.

    After the `=` stands nothing, a literal, or the name of a value. A value may itself be a
    `Message` or an `Option`. Users' text goes in as a value and never into the template.

    >>> message = say("Fill in {place}, or give {missing='worst'}.", place="row 7")
    >>> print(message, message.spelled(as_flag), message.spelled(as_key), sep="\\n")
    Fill in row 7, or give missing="worst".
    Fill in row 7, or give --missing worst.
    Fill in row 7, or give missing = "worst".
    """
    return Message(tuple(part for part in _parts(template, values) if part != ""))


def _parts(template: str, values: dict[str, object]) -> Iterator[str | Option]:
    formatter = Formatter()
    for text, gap, style, conversion in formatter.parse(template):
        yield text
        if gap is None:
            continue
        name, is_option, given = gap.partition("=")
        if is_option:
            setting = values[given] if given in values else ast.literal_eval(given or "None")
            yield Option(name, setting)  # type: ignore[arg-type]
        elif isinstance(value := values[name], Message):
            yield from value.parts
        elif isinstance(value, Option):
            yield value
        else:
            yield format(formatter.convert_field(value, conversion), style or "")


def quoted(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 80 else shown[:77] + "...")


def listed(names: Iterable[object], most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
