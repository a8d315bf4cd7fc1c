"""Which rows a data set holds, so that a bound is never computed on rows that its prior saw.

A row is recognised in three ways, and any one of them is enough.
- Its address: the data set beneath all Subset and ConcatDataset wrappers, and its position there.
  For a TensorDataset it is the row's place in memory, which slices of one tensor share.
- Its place: the same, with the data set named by a signature of its contents or of its labels.
  Places outlive the process, and the labels' signature survives a change of transform.
- Its contents. Independent rows may be equal, so these count only where chance cannot explain them.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrc
from torch.utils.data import ConcatDataset, Subset, TensorDataset

from riskcert.errors import InputError
from riskcert.progress import progress_bar
from riskcert.splits import scramble, text_keys
from riskcert.torch.rows import Keys, Positions, Rows, raw_bytes, subset_positions
from riskcert.torch.warning import warn

_READ_SIZE = 256
_SIGNATURE_ROWS = 128
_PATTERN_LENGTH = 16
_IMPLAUSIBLE = 1e-4
_NO_KEYS = np.empty(0, dtype=np.uint64)


@dataclass(frozen=True, eq=False)
class RowIds:
    contents: Keys
    places: Keys
    sources: tuple[tuple[Any, Positions], ...] = ()

    def __len__(self) -> int:
        return len(self.contents)

    def __deepcopy__(self, memo: object) -> "RowIds":
        return self

    def __or__(self, other: "RowIds") -> "RowIds":
        return RowIds(
            np.concatenate([self.contents, other.contents]),
            np.concatenate([self.places, other.places]),
            self.sources + other.sources,
        )

    def sha256(self) -> str:
        """A hash of the rows that ignores their order."""
        return hashlib.sha256(np.sort(self.contents).astype("<u8").tobytes()).hexdigest()

    def addresses(self) -> Keys:
        return np.concatenate([_NO_KEYS, *(_addresses(*source) for source in self.sources)])


def identify(rows: Rows, progress: bool) -> RowIds:
    count, parts = rows.count(), [_NO_KEYS]
    with progress_bar("Reading the rows", count, show=progress) as advance:
        for batch in rows.batches(_READ_SIZE):
            parts.append(batch.content_keys())
            advance(len(batch))
    contents = np.concatenate(parts)
    require_same_length(count, len(contents))
    positions = np.arange(count)
    if not rows.indexed:
        return RowIds(contents, _NO_KEYS, ((rows.dataset, positions),))
    sources = tuple(_sources(rows.dataset, positions))
    places = [_numbered(name, at) for source, at in sources for name in _signatures(source)]
    return RowIds(contents, np.concatenate([_NO_KEYS, *places]), sources)


def identify_prior_data(prior_data: Any, progress: bool = True) -> RowIds:
    if isinstance(prior_data, str) and prior_data == "none":
        return RowIds(_NO_KEYS, _NO_KEYS)
    if prior_data is None or isinstance(prior_data, str | bool):
        raise InputError(
            f"prior_data is {prior_data!r}. Give every row that the model's weights were trained "
            'or tuned on, or "none" to declare that they saw no row of this sample.'
        )
    return identify(Rows(prior_data), progress)


def require_same_length(before: int, now: int) -> None:
    if before != now:
        raise InputError(
            f"The data set gave {before:,} rows on one pass and {now:,} on the next. "
            "Give one that yields the same rows every time, such as list(dataset)."
        )


def require_distinct(rows: RowIds) -> None:
    if repeats := len(rows) - len(np.unique(rows.addresses())):
        raise InputError(
            f"{repeats:,} of the {len(rows):,} rows are repeats of other rows, through a Subset "
            "or ConcatDataset. A repeat adds no evidence: list each row once."
        )


def require_unseen(bound: RowIds, seen: RowIds) -> None:
    """Refuse rows that are repeated or that the prior saw; warn of merely equal contents."""
    require_distinct(bound)
    shared = int(np.isin(bound.addresses(), seen.addresses()).sum())
    equal = int(np.isin(bound.contents, seen.contents).sum())
    if shared or np.isin(bound.places, seen.places).any() or _copied(bound.contents, seen.contents):
        count = f"{shared or equal:,}" if shared or equal else "Some"
        raise InputError(
            f"{count} of the {len(bound):,} rows to certify on are also in prior_data, and a "
            "bound on rows that the prior saw is false. Certify on the other rows only, or let "
            "riskcert.torch.fit make the split."
        )
    twins = len(bound) - len(np.unique(bound.contents))
    if equal or twins:
        warn(
            f"Of {len(bound):,} rows, {equal:,} equal a row of prior_data and {twins:,} equal an "
            "earlier row. They are kept, since independent rows can be equal; if they are copies, "
            "the certificate is too low.",
        )


def _copied(bound: Keys, seen: Keys) -> bool:
    """Whether equal rows fall on opposite sides far more often than in a blind split."""
    total = len(bound) + len(seen)
    _, content, counts = np.unique(
        np.concatenate([bound, seen]), return_inverse=True, return_counts=True
    )
    in_bound = np.bincount(content[: len(bound)], minlength=len(counts))
    parted = int(((counts == 2) & (in_bound == 1)).sum())
    if parted:
        chance = 2 * len(bound) * len(seen) / (total * (total - 1))
        if bdtrc(parted - 1, int((counts == 2).sum()), chance) < _IMPLAUSIBLE:
            return True
    # Rows with few distinct values form no pairs, but a whole copy still matches every count.
    return len(counts) >= 8 and bool((2 * in_bound == counts).all())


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


def _signatures(source: Sequence[Any]) -> Iterator[str]:
    """Names for a data set, each given only if another data set would not share it by chance."""
    count = min(len(source), _SIGNATURE_ROWS)
    try:
        batch = Rows(source).fetch(np.arange(count) * len(source) // count)
    except InputError:
        # A Subset may have been taken just to leave out the rows that cannot be used.
        return
    contents = batch.content_keys()
    if len(np.unique(contents)) >= 8 and not _regular(contents.view(np.uint8).reshape(count, -1)):
        yield f"{len(source)} rows {contents.astype('<u8').tobytes().hex()}"
    labels = raw_bytes(batch.targets).reshape(count, -1)
    if count == _SIGNATURE_ROWS and not _regular(labels):
        yield f"{len(source)} labels {hashlib.sha256(labels.data).hexdigest()}"


def _regular(values: np.ndarray[Any, Any]) -> bool:
    """Whether a sequence repeats its own stretches, as sorted or cyclic labels do."""
    starts = range(len(values) - _PATTERN_LENGTH + 1)
    return len({values[i : i + _PATTERN_LENGTH].tobytes() for i in starts}) < 0.95 * len(starts)
