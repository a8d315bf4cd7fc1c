"""Handing a data set's rows to a model in the form that it takes."""

import inspect
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from riskcert.errors import InputError
from riskcert.torch.data.rows import Batch, DatasetRows, map_tensors, tensors_in
from riskcert.torch.model.network import Network, call, takes_keywords


def rows_for(network: Network, dataset: Any) -> DatasetRows:
    """The rows as they are, if the model takes them so.

    Otherwise their floats get the type of its weights, or a dictionary's one input is passed alone.
    """
    rows = DatasetRows(dataset)
    probe = next(rows.batches(2), None)
    if probe is None:
        return rows
    weights = (p.dtype for p in network.module.parameters() if p.is_floating_point())
    dtype = next(weights, torch.get_default_dtype())
    types = {tensor.dtype for tensor in tensors_in(probe.inputs)}
    entries = probe.inputs[0] if len(probe.inputs) == 1 else None
    unnamed = isinstance(entries, dict) and not takes_keywords(network.module, entries)
    if types == {dtype} and not unnamed:
        return rows
    failures = []
    for unpack in (False, True) if unnamed and len(entries or ()) == 1 else (False,):
        for cast in (None, dtype):
            prepare = partial(_prepared, unpack, cast)
            try:
                with torch.no_grad(), network.holding({}) as module:
                    call(module, prepare(probe).to(network.device))
            except Exception as error:
                failures.append(error)
            else:
                return DatasetRows(rows, prepare) if failures else rows
    given = map_tensors(lambda tensor: f"{tensor.dtype} {list(tensor.shape[1:])}", probe.inputs)
    takes = list(inspect.signature(network.module.forward).parameters) if unnamed else None
    raise InputError(
        f"The model fails on these rows ({failures[-1]}). Their inputs are {list(given)}, and its "
        f"weights are {dtype}. Give inputs of the type and shape that it was built for"
        + (f", and only the entries that its forward takes: {takes}." if takes else ".")
    ) from failures[-1]


def _prepared(unpack: bool, cast: torch.dtype | None, batch: Batch) -> Batch:
    inputs = tuple(batch.inputs[0].values()) if unpack else batch.inputs
    if cast is not None:
        inputs = map_tensors(lambda t: t.to(cast) if t.is_floating_point() else t, inputs)
    return replace(batch, inputs=inputs)
