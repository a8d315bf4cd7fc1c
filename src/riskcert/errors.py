"""The errors that riskcert raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager

from riskcert.messages import Message, Option, Speller, as_keyword, as_message, say


class RiskcertError(Exception):
    """Base of every error that riskcert raises on purpose.

    Args:
        message: The cause and the remedy.

    Attributes:
        options: The options that the message names, each with a `name` and a `value`.

    Examples:
        >>> import riskcert
        >>> try:
        ...     riskcert.certify([0, 1, None])
        ... except riskcert.RiskcertError as error:
        ...     print('missing="worst"' in str(error))
        True
    """

    def __init__(self, message: Message | str) -> None:
        super().__init__(message)
        self.wording = as_message(message)

    @property
    def options(self) -> tuple[Option, ...]:
        return self.wording.options

    def spelled(self, speller: Speller) -> str:
        return self.wording.spelled(speller)

    def __str__(self) -> str:
        return self.spelled(as_keyword)


@contextmanager
def spelled_as(speller: Speller) -> Iterator[None]:
    """Errors raised in here name their options as one front end does, whoever reads them."""
    try:
        yield
    except InputError as error:
        raise InputError(error.spelled(speller)) from error


class InputError(RiskcertError, ValueError):
    """An argument or a file cannot be used. The message names the cause and the remedy.

    Examples:
        >>> import riskcert
        >>> try:
        ...     riskcert.certify([0, 1, 7])
        ... except riskcert.InputError as error:
        ...     print("outside the declared range" in str(error))
        True
    """


class VerificationError(RiskcertError):
    """A well-formed certificate claims something that its own evidence does not prove.

    Args:
        message: What does not hold.

    Examples:
        >>> import riskcert
        >>> try:
        ...     riskcert.verify(riskcert.certify([0, 1, 0]), data=[0, 1])
        ... except riskcert.VerificationError as error:
        ...     print(error)
        the data give n = 2, not 3
    """


def refusal(template: str, /, **values: object) -> InputError:
    """An `InputError` whose message is `say(template, **values)`."""
    return InputError(say(template, **values))


def missing_extra(extra: str) -> ImportError:
    """The error for a feature whose optional dependencies are not installed."""
    return ImportError(
        f"This part of riskcert needs its '{extra}' extra. "
        f'From a clone of riskcert, run: pip install ".[{extra}]"'
    )
