"""Posteriors and checkpoints as safetensors files, which run no code when they are read."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from riskcert.atomic import write_atomically
from riskcert.errors import InputError
from riskcert.torch.data.identity import KEY_FIELDS, RowIds
from riskcert.torch.model import state
from riskcert.torch.model.network import refuse
from riskcert.torch.model.outputs import OutputKind

FilePath = str | os.PathLike[str]
Header = TypeVar("Header", bound=msgspec.Struct)
Groups = Mapping[str, Mapping[str, Tensor]]


class Saved(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag="posterior 1"
):
    """The header of a posterior. Its tensors are in the groups model, posterior and prior_rows."""

    sigma: tuple[float, ...]
    random: tuple[str, ...]
    fingerprint: dict[str, str]
    prior_forms: tuple[str, ...]
    scales: tuple[float, ...] = ()
    outputs: OutputKind | None = None


def write(path: FilePath, header: msgspec.Struct, groups: Groups) -> None:
    tensors = {
        f"{group}/{name}": tensor.detach().to_dense().cpu().clone().contiguous()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    text = msgspec.json.encode(header).decode()
    metadata = {"riskcert": text, "sha256": _checksum(text, tensors)}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def read(path: FilePath, kind: type[Header]) -> tuple[Header, dict[str, dict[str, Tensor]]]:
    try:
        with safetensors.safe_open(os.fspath(path), framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
        header = msgspec.json.decode(metadata.get("riskcert", "null"), type=kind)
    except (OSError, safetensors.SafetensorError, msgspec.MsgspecError) as error:
        raise _unusable(path, str(error)) from error
    if metadata.get("sha256") != _checksum(metadata["riskcert"], tensors):
        raise _unusable(path, "its contents do not match their checksum")
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return header, groups


def save_posterior(
    path: FilePath, header: Saved, model: nn.Module, own: Mapping[str, Tensor], seen: RowIds
) -> None:
    rows = {name: torch.from_numpy(getattr(seen, name).astype(np.int64)) for name in KEY_FIELDS}
    write(path, header, {"model": state.held_tensors(model), "posterior": own, "prior_rows": rows})


def load_posterior(path: FilePath, model: nn.Module) -> tuple[Saved, dict[str, Tensor], RowIds]:
    """Put the file's prior into `model`, and return the rest."""
    header, groups = read(path, Saved)
    try:
        tensors, own, rows = groups["model"], groups["posterior"], groups["prior_rows"]
        keys: dict[str, Any] = {name: rows[name].numpy().astype(np.uint64) for name in KEY_FIELDS}
    except KeyError as error:
        raise _unusable(path, f"it lacks {error}") from error
    held = state.held_tensors(model)
    for name in held.keys() & tensors:
        if (held[name].shape, held[name].dtype) == (tensors[name].shape, tensors[name].dtype):
            held[name].data = tensors[name].to(held[name].device)
    refuse(
        [
            f"{name} differs from the model that was saved"
            for name in state.mismatched(header.fingerprint, state.fingerprint(model))
        ],
        "Build the model just as it was built when the prior was fixed.",
    )
    return header, own, RowIds(**keys, forms=frozenset(header.prior_forms))


def restore(path: FilePath, posterior: nn.Module, own: Mapping[str, Tensor]) -> None:
    try:
        posterior.load_state_dict(own)
    except RuntimeError as error:
        raise _unusable(path, "its tensors do not fit the model") from error


def _checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256((header + state.tensors_sha256(tensors)).encode()).hexdigest()


def _unusable(path: FilePath, reason: str) -> InputError:
    return InputError(
        f"Cannot read {path}: {reason}. Give an undamaged file of this kind, written by this "
        "version of riskcert or an earlier one."
    )
