"""Reading a user's data set as batches of inputs and targets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    Subset,
    TensorDataset,
    default_collate,
)

from riskcert.errors import InputError
from riskcert.evidence.rows.keys import Keys, byte_keys

Positions = NDArray[np.int64]

_TARGET_NAMES = ("labels", "label", "target")
_ROW_FORM = "Each row must be (input, target), or a dictionary with a 'labels' entry."


def map_tensors(function: Callable[[Tensor], Any], nest: Any) -> Any:
    """Apply `function` to each tensor in nested tuples, lists and dictionaries."""
    if isinstance(nest, Tensor):
        return function(nest)
    if isinstance(nest, Mapping):
        return {key: map_tensors(function, part) for key, part in nest.items()}
    if type(nest) in (tuple, list):
        return type(nest)(map_tensors(function, part) for part in nest)
    return nest


def tensors_in(nest: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, nest)
    return found


def raw_bytes(tensor: Tensor) -> NDArray[np.uint8]:
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().reshape(-1))
    return flat.view(torch.uint8).numpy()


def number_keys(tensor: Tensor) -> Keys:
    """A hash of each row's numbers that is the same in any type, down to 32-bit floats."""
    numbers = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    # Adding zero makes -0.0 into 0.0.
    return byte_keys(raw_bytes(numbers.float() + 0.0).reshape(len(tensor), -1))


def _shape(tensor: Tensor) -> str:
    return str([size for size in tensor.shape[1:] if size != 1])


def _kind(tensor: Tensor) -> str:
    if not tensor.is_floating_point():
        return "integer"
    return "float" if tensor.element_size() >= 4 else str(tensor.dtype).removeprefix("torch.")


@dataclass(frozen=True)
class Batch:
    inputs: tuple[Any, ...]
    targets: Tensor

    def __len__(self) -> int:
        return len(self.targets)

    def _map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch(map_tensors(function, self.inputs), function(self.targets))

    def take(self, rows: slice | list[int]) -> "Batch":
        return self._map(lambda tensor: tensor[rows])

    def to(self, device: torch.device) -> "Batch":
        return self._map(lambda tensor: tensor.to(device))

    def content_keys(self) -> Keys:
        """A 64-bit hash of each row's input and target."""
        columns = [raw_bytes(t).reshape(len(self), -1) for t in tensors_in(self.inputs)]
        table = np.hstack([*columns, raw_bytes(self.targets).reshape(len(self), -1)])
        return byte_keys(table)

    def input_keys(self) -> Keys:
        """A hash of each row's input that ignores types, names and the order of its parts."""
        return sum(map(number_keys, tensors_in(self.inputs)), np.zeros(len(self), np.uint64))

    def labels(self) -> NDArray[np.float64]:
        """One number for each row's target: the target itself, if it is one number."""
        if self.targets[0].numel() == 1 and not self.targets.is_complex():
            return self.targets.detach().cpu().double().numpy().ravel()
        return number_keys(self.targets).astype(np.float64)

    def form(self) -> str:
        """What two rows must share for their values to be compared."""
        inputs = sorted(f"{_kind(t)} {_shape(t)}" for t in tensors_in(self.inputs))
        return f"inputs ({', '.join(inputs)}) and a target of shape {_shape(self.targets)}"


class DatasetRows:
    """A data set that can be read again and again, each row once a pass."""

    def __init__(self, dataset: Any, prepare: Callable[[Batch], Batch] | None = None) -> None:
        self.dataset: Any = _unwrapped(dataset)
        inherited = dataset.prepare if isinstance(dataset, DatasetRows) else _as_read
        self.prepare: Callable[[Batch], Batch] = prepare or inherited
        self.indexed = (
            hasattr(self.dataset, "__getitem__")
            and hasattr(self.dataset, "__len__")
            and not isinstance(self.dataset, IterableDataset)
        )
        if not self.indexed and (
            not isinstance(self.dataset, Iterable) or isinstance(self.dataset, Iterator)
        ):
            raise InputError(
                f"The data set is a {type(dataset).__name__}, which cannot be read more than "
                "once. Give a torch Dataset, a list of rows or a pair of tensors (inputs, targets)."
            )

    def count(self) -> int:
        count = len(self.dataset) if self.indexed else sum(1 for _ in self.dataset)
        if not count:
            raise InputError("The data set is empty. Give at least one row.")
        return count

    def fetch(self, positions: Positions) -> Batch:
        dataset: Any = self.dataset
        while type(dataset) is Subset:
            positions = subset_positions(dataset, positions)
            dataset = dataset.dataset
        if type(dataset) is TensorDataset:
            index = torch.from_numpy(positions)
            return self.prepare(_as_batch(tuple(t[index].detach() for t in dataset.tensors)))
        return self.prepare(_collated([dataset[position] for position in positions.tolist()]))

    def batches(self, size: int, shuffle: np.random.Generator | None = None) -> Iterator[Batch]:
        """One pass. A data set without an index comes in its own order."""
        if self.indexed:
            order = np.arange(self.count())
            if shuffle is not None:
                shuffle.shuffle(order)
            for start in range(0, len(order), size):
                yield self.fetch(order[start : start + size])
        else:
            stream = iter(self.dataset)
            while rows := list(islice(stream, size)):
                yield self.prepare(_collated(rows))

    def select(self, positions: NDArray[Any]) -> "DatasetRows":
        if not self.indexed:
            raise InputError(
                "This data set has no index, so it cannot be split. "
                "Give one with __len__ and __getitem__, such as list(dataset)."
            )
        return DatasetRows(Subset(self.dataset, positions.tolist()), self.prepare)


def _as_read(batch: Batch) -> Batch:
    return batch


def subset_positions(subset: Subset[Any], positions: Positions) -> Positions:
    """Where these rows of a Subset lie in the data set beneath it."""
    return np.array([int(subset.indices[p]) for p in positions.tolist()], dtype=np.int64)


def _unwrapped(dataset: Any) -> Any:
    if isinstance(dataset, DatasetRows):
        return dataset.dataset
    if isinstance(dataset, DataLoader):
        return _loaded(dataset)
    arrays = (Tensor, np.ndarray)
    if isinstance(dataset, (str, Mapping, *arrays)):
        raise InputError(f"A {type(dataset).__name__} is not a data set of rows. {_ROW_FORM}")
    if isinstance(dataset, tuple) and dataset and all(isinstance(a, arrays) for a in dataset):
        tensors = [_tensor(array, f"Array {i}") for i, array in enumerate(dataset, start=1)]
        if len({tensor.shape[:1] for tensor in tensors}) > 1:
            shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors)
            raise InputError(f"The tensors have shapes {shapes}. Give one target for each input.")
        return TensorDataset(*tensors)
    return dataset


def _loaded(loader: DataLoader[Any]) -> Any:
    sampler = getattr(loader.batch_sampler, "sampler", None)
    visits_each_once = isinstance(loader.dataset, IterableDataset) or (
        isinstance(sampler, SequentialSampler | RandomSampler)
        and not getattr(sampler, "replacement", False)
        and len(sampler) == len(loader.dataset)  # type: ignore[arg-type]
    )
    if not visits_each_once or loader.collate_fn is not default_collate:
        raise InputError(
            "This DataLoader has its own sampler or collate_fn, and riskcert must visit each row "
            "itself. Give the data set, or a Subset of it, with rows padded to one shape."
        )
    return loader.dataset


def _collated(rows: list[Any]) -> Batch:
    try:
        first = rows[0]
        if isinstance(first, list):
            rows = [tuple(row) for row in rows]
        return _as_batch(_stacked(rows))
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, KeyError) as error:
        raise InputError(
            f"The rows cannot be put in a batch ({error}). Give tensors or numbers of one shape "
            "in every row: pad sequences to a fixed length, and number the classes from 0."
        ) from error


def _stacked(parts: Sequence[Any], name: str = "A row") -> Any:
    first = parts[0]
    if isinstance(first, Dataset | DataLoader):
        raise InputError("This is a list of data sets, not of rows. Join them with ConcatDataset.")
    if isinstance(first, Mapping):
        return {
            key: _stacked([part[key] for part in parts], f"The entry {key!r}")
            for key in sorted(first)
        }
    if isinstance(first, tuple):
        return tuple(_stacked(column, name) for column in zip(*parts, strict=True))
    return torch.stack([_tensor(part, name) for part in parts]).detach()


def _tensor(values: Any, name: str) -> Tensor:
    if isinstance(values, np.ndarray) and min(values.strides, default=0) < 0:
        values = values.copy()
    try:
        return torch.as_tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{name} holds text or something else that is not an array of numbers ({error}). "
            "Remove what the model does not read, and number the classes from 0."
        ) from error


def _as_batch(stacked: Any) -> Batch:
    inputs: tuple[Any, ...] = ()
    targets = None
    if isinstance(stacked, dict):
        # The model never receives the target: it could copy it.
        named = [stacked.pop(name) for name in _TARGET_NAMES if name in stacked]
        inputs, targets = (stacked,), named[0] if len(named) == 1 else None
    elif isinstance(stacked, tuple) and len(stacked) > 1:
        inputs, targets = stacked[:-1], stacked[-1]
    if not isinstance(targets, Tensor):
        raise InputError(f"The rows have no single target. {_ROW_FORM}")
    return Batch(inputs, targets)
