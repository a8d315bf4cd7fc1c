"""The candidates that a user names, held against those that there are. Verifying needs none."""

import difflib
from collections.abc import Mapping, Sequence

from riskcert.certificate.gate import Required
from riskcert.errors import InputError
from riskcert.text import named


def candidate_count(leaves: Sequence[object]) -> int:
    """How many candidates the proofs at the ends of a certificate's first proof choose among."""
    return max(getattr(leaf, "candidate_count", 1) for leaf in leaves)


def as_list(require: str | Sequence[str]) -> list[str]:
    return [require] if isinstance(require, str | int) else list(require)


def checked_name(
    given: object, names: Sequence[str], role: str, aliases: Mapping[str, str] | None = None
) -> str:
    if (name := named(str(given), names, aliases or {})) not in names:
        nearest = difflib.get_close_matches(name, names, n=3, cutoff=0)
        raise InputError(
            f"The {role} {name!r} is not among the table's {len(names)} candidates. "
            f"The nearest names are {', '.join(map(repr, nearest))}."
        )
    return name


def checked_required(
    require: str | Sequence[str], names: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Required:
    """A candidate that is called "best" is meant by that word: if it passes, so does the best."""
    given, words = as_list(require), {"all"} | ({"best"} - {*names})
    checked = [
        checked_name(n, names, "required candidate", aliases) for n in given if n not in words
    ]
    if "all" in given:
        return "all"
    return tuple(dict.fromkeys(checked)) or ("best" if given else ())
