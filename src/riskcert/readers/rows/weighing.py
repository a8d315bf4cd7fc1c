"""The weights of rows: their cells, and the one weight of each example."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError, refusal
from riskcert.evidence.blocks import Weights
from riskcert.messages import quoted, say
from riskcert.readers.rows.batches import Passes, Reading, RowBatch
from riskcert.readers.rows.measures import ANY_NUMBER

Floats = NDArray[np.float64]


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
