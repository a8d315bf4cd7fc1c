"""The examples whose result differs between a candidate and its baseline, a part at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.runs import SLICE, Pair, PairedRuns, losses_of
from riskcert.evidence.table import LossTable

KINDS = ("broke", "fixed", "flaky", "missing")
SIDES = ("candidate", "baseline")
_PLACE = cs.by_name("id", "cluster", require_all=False) | cs.starts_with(SLICE)
_RUNS_HELD = 1 << 19


def changed_examples(
    table: LossTable, pairs: Sequence[Pair]
) -> Iterator[tuple[Pair, pl.DataFrame]]:
    """Rows with a "change" of `KINDS`, and each side's mean loss and number of runs.

    An example broke if each of the candidate's runs is worse than each of the baseline's, and was
    fixed if each is better. If neither, it is flaky where the runs of either differ. It is missing
    if either has no run of it, or a run with no result.
    """
    held: dict[Pair, list[pl.DataFrame]] = {pair: [] for pair in pairs}
    for pair, rows in table.runs(pairs) if table.runs else _of_array(table, pairs):
        if "key" not in rows:
            yield pair, _classified(_figures(rows))
            continue
        parts = held[pair]
        parts.append(_figures(rows))
        if sum(map(len, parts)) > 2 * len(parts[0]) + _RUNS_HELD:
            held[pair] = [_merged(parts)]
    yield from ((pair, _classified(_merged(parts))) for pair, parts in held.items() if parts)


def _of_array(table: LossTable, pairs: Sequence[Pair]) -> list[PairedRuns]:
    """An array's examples are known by their positions."""
    names = table.names

    def differing(block: LossBlock) -> list[PairedRuns]:
        found = []
        for pair in pairs:
            own, other = (losses_of(block, names.index(name)) for name in pair[:2])
            at = np.flatnonzero(own != other)
            ids = pl.Series(at + (block.start or 0)).cast(pl.String)
            rows = pl.DataFrame({"id": ids, "candidate": own[at], "baseline": other[at]})
            found.append(PairedRuns(pair, rows))
        return found

    return table.rows.total(differing)


def _figures(runs: pl.DataFrame) -> pl.DataFrame:
    """Columns that are named for how they add up."""
    figures: dict[str, pl.Expr] = {}
    for side in SIDES:
        loss = pl.col(side).fill_nan(None)
        figures |= {f"{how} {side}": loss for how in ("sum", "min", "max")}
        figures[f"sum {side} runs"] = loss.is_not_null().cast(pl.UInt32)
        figures[f"max {side} gap"] = pl.col(side).is_nan().fill_null(False)
    return runs.with_columns(**figures).drop(SIDES)


def _merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
    examples = pl.concat(parts, how="diagonal").group_by("key", maintain_order=True)
    return examples.agg(
        _PLACE.first(),
        cs.starts_with("sum ").sum(),
        cs.starts_with("min ").min(),
        cs.starts_with("max ").max(),
    )


def _classified(examples: pl.DataFrame) -> pl.DataFrame:
    best, worst = ([pl.col(f"{how} {side}") for side in SIDES] for how in ("min", "max"))
    runs = [pl.col(f"sum {side} runs") for side in SIDES]
    gaps = [pl.col(f"max {side} gap") for side in SIDES]
    change = (
        pl.when(pl.any_horizontal(*gaps, *(count == 0 for count in runs)))
        .then(pl.lit("missing"))
        .when(best[0] > worst[1])
        .then(pl.lit("broke"))
        .when(worst[0] < best[1])
        .then(pl.lit("fixed"))
        .when((best[0] < worst[0]) | (best[1] < worst[1]))
        .then(pl.lit("flaky"))
    )
    return examples.select(
        _PLACE,
        *(
            (pl.col(f"sum {side}") / count).fill_nan(None).alias(side)
            for side, count in zip(SIDES, runs, strict=True)
        ),
        *(count.alias(f"{side}_runs") for side, count in zip(SIDES, runs, strict=True)),
        change=change,
    ).drop_nulls("change")
