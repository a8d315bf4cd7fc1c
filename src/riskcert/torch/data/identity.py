"""Which rows a data set holds, so that a bound is never computed on rows that its prior saw.

A row is recognised in three ways, and any one of them is enough.
- Its address: the data set beneath all Subset and ConcatDataset wrappers, and its position there.
  For a TensorDataset it is the row's place in memory, which slices of one tensor share.
- Its place: the same, with the data set named by a signature of its contents or of its labels.
  Places outlive the process, and the labels' signature survives a change of transform.
- Its values, in whatever type. Independent rows may be equal, so these count only where
  chance cannot explain them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import ConcatDataset, Subset, TensorDataset

from riskcert.chance import scramble, text_keys
from riskcert.errors import InputError
from riskcert.evidence.rows.keys import NO_KEYS, Keys, RowKeys, keys_sha256
from riskcert.progress import progress_bar
from riskcert.torch.data.rows import DatasetRows, Positions, subset_positions

_READ_SIZE = 256
_SIGNATURE_ROWS = 128
_PATTERN_LENGTH = 16

UNNAMED = np.uint64(0)
KEY_FIELDS = ("contents", "inputs", "values", "places", "names", "changing")


@dataclass(frozen=True, eq=False)
class RowIds:
    # For each row, hashes of its bytes, of its input's values and of all its values.
    contents: Keys = field(default_factory=NO_KEYS.copy)
    inputs: Keys = field(default_factory=NO_KEYS.copy)
    values: Keys = field(default_factory=NO_KEYS.copy)
    places: Keys = field(default_factory=NO_KEYS.copy)
    # A signature of each data set beneath, and of those that differ from read to read.
    names: Keys = field(default_factory=NO_KEYS.copy)
    changing: Keys = field(default_factory=NO_KEYS.copy)
    forms: frozenset[str] = frozenset()
    sources: tuple[tuple[Any, Positions], ...] = ()
    labels: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.contents)

    def __deepcopy__(self, memo: object) -> "RowIds":
        return self

    def __or__(self, other: "RowIds") -> "RowIds":
        keys = {f: np.concatenate([getattr(self, f), getattr(other, f)]) for f in KEY_FIELDS}
        return RowIds(**keys, forms=self.forms | other.forms, sources=self.sources + other.sources)

    def sha256(self) -> str:
        """A hash of the rows that ignores their order."""
        return keys_sha256(np.sort(self.contents))

    def addresses(self) -> Keys:
        return np.concatenate([NO_KEYS, *(_addresses(*source) for source in self.sources)])

    def row_keys(self) -> RowKeys:
        """Values take the place of bytes where they were read, so that types do not matter."""
        contents = self.values if len(self.values) else self.contents
        return RowKeys(self.inputs, contents, self.addresses(), self.places)


def identify(rows: DatasetRows, progress: bool, *, compared: bool = True) -> RowIds:
    """Rows that will not be `compared` with others need only their contents and addresses."""
    count, forms = rows.count(), set()
    # Made at once: small arrays that outlive their batch keep its memory from being used again.
    (contents, inputs, targets), labels = np.empty((3, count), np.uint64), np.empty(count)
    read = 0
    with progress_bar("Reading the rows", count, show=progress) as advance:
        for batch in rows.batches(_READ_SIZE):
            span = slice(read, read := read + len(batch))
            if read <= count:
                contents[span], labels[span] = batch.content_keys(), batch.labels()
            if read <= count and compared:
                inputs[span], targets[span] = batch.input_keys(), batch.target_keys()
                forms.add(batch.form())
            advance(len(batch))
    require_same_length(count, read)
    positions = np.arange(count)
    sources = tuple(
        _sources(rows.dataset, positions) if rows.indexed else [(rows.dataset, positions)]
    )
    ids = RowIds(contents, sources=sources, labels=labels)
    if not compared:
        return ids
    places, names, changing = [NO_KEYS], [], []
    for source, at in sources:
        by_values, by_labels = _signatures(rows.reading(source)) if rows.indexed else (None, None)
        places += [_numbered(each, at) for each in (by_values, by_labels) if each]
        name = by_labels or by_values
        names.append(text_keys([name])[0] if name else UNNAMED)
        if (
            _changes(rows.reading(source), at)
            if rows.indexed
            else _stream_changes(rows, ids.contents)
        ):
            changing.append(names[-1])
    if rows.indexed and not changing and _changes(rows, positions):
        # A subclass of Subset or ConcatDataset does the augmenting.
        changing = names
    return replace(
        ids,
        inputs=inputs,
        values=scramble(inputs) + targets,
        places=np.concatenate(places),
        names=np.array(names, dtype=np.uint64),
        changing=np.array(changing, dtype=np.uint64),
        forms=frozenset(forms),
    )


def identify_prior_data(prior_data: Any, progress: bool = True) -> RowIds:
    if isinstance(prior_data, str) and prior_data == "none":
        return RowIds()
    if prior_data is None or isinstance(prior_data, str | bool):
        raise InputError(
            f"prior_data is {prior_data!r}. Give every row that the model's weights were trained "
            'or tuned on, or "none" to declare that they saw no row of this sample.'
        )
    return identify(DatasetRows(prior_data), progress)


def require_same_length(before: int, now: int) -> None:
    if before != now:
        raise InputError(
            f"The data set gave {before:,} rows on one pass and {now:,} on the next. "
            "Give one that yields the same rows every time, such as list(dataset)."
        )


def _changes(rows: DatasetRows, positions: Positions) -> bool:
    """Whether a spread of these rows differs between two reads."""
    spread = positions[_spread(len(positions))]
    first, again = (rows.fetch(spread).content_keys() for _ in range(2))
    return not np.array_equal(first, again)


def _stream_changes(rows: DatasetRows, contents: Keys) -> bool:
    return not all(
        np.isin(batch.content_keys(), contents).all()
        for batch in islice(rows.batches(_READ_SIZE), 2)
    )


def _spread(length: int) -> Positions:
    count = min(length, _SIGNATURE_ROWS)
    return np.arange(count) * length // count


def _sources(dataset: Any, positions: Positions) -> Iterator[tuple[Any, Positions]]:
    positions = np.where(positions < 0, positions + len(dataset), positions)
    if isinstance(dataset, Subset) and len(dataset) == len(dataset.indices):
        yield from _sources(dataset.dataset, subset_positions(dataset, positions))
    elif isinstance(dataset, ConcatDataset):
        for part, end in zip(dataset.datasets, dataset.cumulative_sizes, strict=True):
            start = end - len(part)  # type: ignore[arg-type]
            inside = positions[(start <= positions) & (positions < end)]
            if len(inside):
                yield from _sources(part, inside - start)
    else:
        yield dataset, positions


def _numbered(name: str, positions: Positions) -> Keys:
    return scramble(text_keys([name]) + scramble(positions.astype(np.uint64)))


def _addresses(source: Any, positions: Positions) -> Keys:
    if isinstance(source, TensorDataset):
        first = source.tensors[0]
        if step := first.stride(0) * first.element_size():
            return _numbered(str(first.device), first.data_ptr() + step * positions)
    return _numbered(str(id(source)), positions)


def _signatures(rows: DatasetRows) -> tuple[str | None, str | None]:
    """A data set's names by its values and by its labels, unless another might share them."""
    try:
        batch = rows.fetch(_spread(rows.count()))
    except InputError:
        # A Subset may have been taken just to leave out the rows that cannot be used.
        return None, None
    labels = batch.target_keys()
    values = scramble(batch.input_keys()) + labels

    def name(kind: str, keys: Keys, telling: bool) -> str | None:
        digest = keys_sha256(keys)
        return f"{rows.count()} {kind} {digest}" if telling and not _regular(keys) else None

    return (
        name("rows", values, len(np.unique(values)) >= 8),
        name("labels", labels, len(labels) == _SIGNATURE_ROWS),
    )


def _regular(values: np.ndarray[Any, Any]) -> bool:
    """Whether a sequence repeats its own stretches, as sorted or cyclic labels do."""
    starts = range(len(values) - _PATTERN_LENGTH + 1)
    return len({values[i : i + _PATTERN_LENGTH].tobytes() for i in starts}) < 0.95 * len(starts)
