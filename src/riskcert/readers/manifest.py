"""The record of a split into tuning and sealed rows, and the check of results against it."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.records import Probability, Record
from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt
from riskcert.evidence.table import LossTable
from riskcert.messages import counted, listed
from riskcert.readers.formats.sources import readable


class Manifest(Record, frozen=True, kw_only=True):
    """The ids on each side of a split, in the form in which ids are compared.

    `id` and `cluster` name the data set's columns. `warnings` pass to its certificates.
    """

    format: Literal["riskcert split"] = "riskcert split"
    format_version: Literal[1] = 1
    id: tuple[str, ...]
    cluster: str | None
    share: Probability
    seed: int
    warnings: tuple[str, ...]
    tune: tuple[str, ...]
    sealed: tuple[str, ...]

    def sha256(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()


def load_manifest(path: str | os.PathLike[str]) -> Manifest:
    with readable(os.fspath(path), ValueError, msgspec.DecodeError, kind="a split's manifest"):
        return msgspec.json.decode(Path(path).read_text("utf-8-sig"), type=Manifest)


def sealed_only(table: LossTable, ids: pl.Series, manifest: Manifest) -> LossTable:
    """The table with its premise, once each of its `ids` is known to be a sealed one."""
    found = set(ids.unique())
    if tuned := sorted(found.intersection(manifest.tune)):
        raise InputError(
            f"The results include {counted(len(tuned), 'tuning row')} ({listed(tuned)}), which "
            "the candidates may have been fitted to. Score the sealed rows alone."
        )
    if strangers := sorted(found.difference(manifest.sealed)):
        raise InputError(
            f"The manifest does not know {counted(len(strangers), 'id')} of the results "
            f"({listed(strangers)}), so they may be tuning rows. Keep the data set's "
            f"{listed(manifest.id)} with each result, or split again if it has grown."
        )
    warnings = list(manifest.warnings)
    if absent := len(manifest.sealed) - len(found):
        warnings.append(
            f"The results lack {absent:,} of the {len(manifest.sealed):,} sealed rows. If those "
            "were harder, the bound is too low. Add them, empty if need be, with --missing worst."
        )
    if manifest.cluster is not None and table.unit != "cluster":
        warnings.append(
            f"The split kept each {manifest.cluster!r} whole, but its rows count as independent "
            f"here. Say --cluster {manifest.cluster!r}."
        )
    stated = premise("sealed", sha256=manifest.sha256()), Premise("sealed-unseen")
    doubts = (*table.doubts, *map(Doubt, warnings))
    return replace(table, premises=(*table.premises, *stated), doubts=doubts)
