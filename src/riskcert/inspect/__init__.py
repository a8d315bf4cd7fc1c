"""Races on Inspect tasks: among models or prompts, or of one run against a limit."""

from riskcert.errors import missing_extra

try:
    import inspect_ai  # noqa: F401
except ImportError as error:
    raise missing_extra("inspect") from error

from riskcert.inspect.racing import race
from riskcert.inspect.stopping import certificate_of, stop_early

__all__ = ["certificate_of", "race", "stop_early"]
