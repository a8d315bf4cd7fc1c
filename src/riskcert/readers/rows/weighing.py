"""The weights of rows: their cells, and what becomes of them when examples join in a cluster."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError, refusal
from riskcert.evidence.blocks import GRID_BITS, GRID_STEPS, Weights
from riskcert.messages import quoted, say
from riskcert.readers.rows.batches import Passes, Reading, RowBatch
from riskcert.readers.rows.measures import ANY_NUMBER

Grid = NDArray[np.int64]
Floats = NDArray[np.float64]

# More than a few float operations can lose.
_UP, _DOWN = 1 + 2.0**-48, 1 - 2.0**-48


def with_policies(passes: Passes) -> Passes:
    """Beside one column of logged results, each column of ratios is a candidate."""
    options, layouts = passes.readings[0].options, [each.layout for each in passes.readings]
    if options.weight_columns and not all(each.weights for each in layouts):
        raise refusal(
            "These results have no column {name}. Give a table that has it.",
            name=quoted(options.weight_columns[0]),
        )
    is_one_log = len({each.names for each in layouts}) == 1 and len(layouts[0].names) == 1
    if len(options.importance) > 1 and not is_one_log:
        raise refusal(
            "With several columns of {importance=}, each is a policy, and they share one column of "
            "logged results. Name that with {value=}, or give one column of ratios."
        )
    if not (options.importance and is_one_log):
        return passes

    def renamed(reading: Reading) -> Reading:
        own = reading.layout
        names, values = tuple(own.header[at] for at in own.weights), own.values * len(own.weights)
        return replace(reading, layout=replace(own, names=names, values=values))

    return replace(passes, parts=[(part, renamed(reading)) for part, reading in passes.parts])


def weight_cells(batch: RowBatch) -> Floats:
    """Each row's weight, or its ratio for each candidate, once each is known to be one."""
    options, layout = batch.reading.options, batch.layout
    own = Reading(replace(layout, values=layout.weights, label=None), ANY_NUMBER, options)
    numbers, unreadable = RowBatch(batch.part, batch.chunk, own).numbers()
    cells, greatest = numbers.astype(np.float64), options.max_weight or ANY_NUMBER.high
    for row, column in np.argwhere(unreadable | ~((cells >= 0) & (cells <= greatest)))[:1].tolist():
        cell, place = (
            batch.key(layout.weights[column])[row],
            batch.place(row, layout.weights[column]),
        )
        if options.max_weight and cells[row, column] > greatest:
            raise refusal(
                "The weight {cell} at {place} is above the limit of {greatest:g}. Give "
                "{max_weight=} the greatest weight that the way of sampling allows. The greatest "
                "in the sample is no limit.",
                cell=cell,
                place=place,
                greatest=greatest,
            )
        raise InputError(
            f"The weight at {place} {f'is {quoted(cell)}' if cell else 'is empty or NaN'}. Every "
            "row needs a finite number that is not negative, even if its result is missing."
        )
    return np.broadcast_to(cells, (len(cells), len(layout.values))) if options.importance else cells


def as_weights(cells: Floats, options: ReadOptions) -> Weights:
    if options.importance:
        return Weights(cells, cells, are_ratios=True)
    return Weights.of(cells, options.max_weight or 1.0)


def of_examples(most: Floats, least: Floats, keys: Any, options: ReadOptions) -> Weights:
    """From the ends of the weights that each example has with each candidate, or NaN for none.

    Each candidate may have ratios of its own. An absent result earns nothing, whatever its ratio.
    """
    if options.importance:
        most, least = np.nan_to_num(most), np.nan_to_num(least)
    else:
        most, least = np.fmax.reduce(most, 1)[:, None], np.fmin.reduce(least, 1)[:, None]
    for row, column in np.argwhere(most != least)[:1].tolist():
        is_absent = np.isnan(most[row, column])
        text = say(
            "The rows of the example {example} have different weights, such as {least:g} and "
            "{most:g}. Give them all the same one. If they are different examples, name the "
            "column that tells them apart with {id=}, and any that they share with {cluster=}.",
            example=quoted(keys[row]),
            least=least[row, column],
            most=most[row, column],
        )
        absent = (
            f"The example {quoted(keys[row])} has no row, so its weight is unknown. Add a row "
            "with its weight and an empty result."
        )
        raise InputError(absent if is_absent else text)
    return as_weights(most, options)


@dataclass(frozen=True)
class ClusterWeights:
    """Examples with `weights`, each in the cluster at its place. The clusters have these `sizes`.

    Within a cluster, weights are whole steps of its greatest, so that no sum depends on the order.
    """

    weights: Weights
    places: NDArray[np.intp]
    sizes: Grid

    def _reduced(self, how: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """None of the values may be negative."""
        found = np.zeros((len(self.sizes), values.shape[1]), values.dtype)
        for total, column in zip(found.T, values.T, strict=True):
            how.at(total, self.places, column)
        return found

    @property
    def are_even(self) -> bool:
        """Whether the examples of each cluster weigh the same."""
        own = self.weights.lower
        return bool((self._reduced(np.maximum, own)[self.places] == own).all())

    def _steps(self) -> tuple[Floats, Grid, Grid]:
        greatest = self._reduced(np.maximum, self.weights.upper)
        divisor = np.where(greatest > 0, greatest, 1.0)[self.places]
        most = np.ceil(self.weights.upper / divisor * (GRID_STEPS * _UP))
        least = self.weights.lower / divisor * (GRID_STEPS * _DOWN)
        return greatest, most.astype(np.int64), least.astype(np.int64)

    def means(self, upper: Grid, lower: Grid) -> tuple[Grid, Grid]:
        """Each cluster's weighted mean loss, rounded each way."""
        _, most, least = self._steps()
        heavy, light = (self._reduced(np.add, each) for each in (most, least))
        above = self._reduced(np.add, -(-most * upper >> GRID_BITS)) / np.maximum(light, 1)
        below = self._reduced(np.add, least * lower >> GRID_BITS) / np.maximum(heavy, 1)
        above = np.minimum(np.ceil(above * (GRID_STEPS * _UP)), GRID_STEPS)
        return above.astype(np.int64), (below * (GRID_STEPS * _DOWN)).astype(np.int64)

    def of_clusters(self, keys: Any, options: ReadOptions) -> Weights:
        """The mean of each one's weights or, where they are pooled, their sum over its limit."""
        if self.are_even:
            upper, lower = (self._reduced(np.maximum, each) for each in self.weights[:2])
            found = Weights(upper, lower)
        elif options.pooled or options.importance:
            greatest, most, least = self._steps()
            step = greatest / (GRID_STEPS * self.sizes)
            upper, lower = (step * self._reduced(np.add, each) for each in (most, least))
            found = Weights(upper * _UP, lower * _DOWN)
        else:
            raise refusal(
                "The examples of a cluster have different weights, so it has no one weight. For "
                "the weighted mean over examples, give {cluster=} and {pooled=}, the most examples "
                "that a cluster can have."
            )
        if not options.pooled:
            return found._replace(are_ratios=self.weights.are_ratios)
        if self.sizes.max() > options.pooled:
            raise refusal(
                "The cluster {name} has {size:,} examples, above the limit of {most:,}. Give "
                "{pooled=} the most that any cluster could have. The greatest in the sample is no "
                "limit.",
                name=quoted(keys[int(self.sizes.argmax())]),
                size=self.sizes.max(),
                most=options.pooled,
            )
        return found.times(self.sizes, options.pooled)
