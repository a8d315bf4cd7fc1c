"""The errors that riskcert raises on purpose."""


class RiskcertError(Exception):
    """Base of every error that riskcert raises on purpose."""


class InputError(RiskcertError, ValueError):
    """An argument or a file cannot be used. The message names the cause and the remedy."""


class VerificationError(RiskcertError):
    """A well-formed certificate claims something that its own evidence does not prove."""


def missing_extra(extra: str) -> ImportError:
    """The error for a feature whose optional dependencies are not installed."""
    return ImportError(
        f"This part of riskcert needs its '{extra}' extra. "
        f'From a clone of riskcert, run: pip install ".[{extra}]"'
    )
