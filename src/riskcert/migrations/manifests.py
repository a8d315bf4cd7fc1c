"""Manifests of version 1, which list ids in the clear and do not say which rows belong together."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec

from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import Probability, Record
from riskcert.evidence.doubts import Doubt
from riskcert.messages import Option, say

_RENEW = "split the data set again into the same folder, which seals no row that was given out"


class _Version1(Record, frozen=True, kw_only=True):
    format: Literal["riskcert split"] = "riskcert split"
    format_version: Literal[1] = 1
    id: tuple[str, ...]
    cluster: str | None
    share: Probability
    seed: int
    warnings: tuple[str, ...]
    tune: tuple[str, ...]
    sealed: tuple[str, ...]


class FormerManifest(Record, frozen=True):
    """The hash that certificates know an old manifest by, and what it leaves in doubt."""

    sha256: str
    leaks: bool

    def doubts(self, cluster: str | None, options: ReadOptions, absent: int) -> Iterator[Doubt]:
        if self.leaks:
            text = f"Some sealed questions are also tuning rows. To keep them apart, {_RENEW}."
            yield Doubt(text, grave=True)
        if absent:
            because = say(
                "The results lack {absent:,} of the sealed rows. Add them. Or {renew}, and then "
                "count them against the claim with {missing='worst'}.",
                absent=absent,
                renew=_RENEW,
            )
            yield Doubt(because, grave=True)
        if cluster is not None and options.cluster is None:
            because = say(
                "The split kept each {name!r} whole, so each counts once, as with {cluster=name}.",
                name=cluster,
            )
            yield Doubt(because, reading=(Option("cluster", cluster),))


def upgraded_manifest(saved: Any, digests: Callable[[Sequence[str]], Iterable[str]]) -> Any:
    """Today's fields from a decoded manifest of any version. `digests` hashes ids."""
    if not isinstance(saved, dict) or saved.get("format_version", 1) != 1:
        return saved
    old = msgspec.convert(saved, _Version1)
    sha256 = hashlib.sha256(msgspec.json.encode(old)).hexdigest()
    return {
        **{name: getattr(old, name) for name in ("id", "cluster", "share", "seed")},
        "given_out": list(digests(old.tune)),
        "sealed": {digest: unit for unit, digest in enumerate(digests(old.sealed))},
        "former": FormerManifest(sha256, leaks=bool(old.warnings)),
    }
