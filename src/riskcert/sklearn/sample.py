"""The rows given to `fit`: their split, their seeds, and the certificate that rests on them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, indexable

from riskcert.bounds.rounding import Array
from riskcert.certificate.document import Certificate
from riskcert.certificate.premises import Premise, premise
from riskcert.chance import checked_seed, fresh_seed, gaussian_draw, scramble, text_keys
from riskcert.errors import InputError
from riskcert.evidence.predictions import Cases
from riskcert.evidence.rows.attempts import count_attempt
from riskcert.evidence.rows.findings import Findings
from riskcert.evidence.rows.keys import RowKeys, predictions_hash
from riskcert.evidence.rows.overlap import note_equal_rows
from riskcert.evidence.rows.splitting import checked_groups, group_keys, order_units
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.sklearn.checks import Positions, as_input_error, checked_share
from riskcert.sklearn.description import described


class Seeds:
    """`split` drives the split and all training. The certifying draw has a seed of its own.

    Without a `random_state` the split's seed is 0, so that refitting does not try other splits.
    """

    def __init__(self, random_state: Any, draw_seed: Any = None) -> None:
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31 - 1)
        self.split = 0 if random_state is None else checked_seed(random_state)
        self.draw = None if draw_seed is None else checked_seed(draw_seed)
        if draw_seed is None and random_state is not None:
            self.draw = int(text_keys([f"draw {self.split}"])[0]) >> 11

    @property
    def training(self) -> int:
        """A seed that scikit-learn, LightGBM and XGBoost all accept."""
        return self.split % 2**31


class SplitRows:
    """Rows in two parts, `training` and `certifying`, cut from one seeded order.

    With `groups`, whole groups are split and counted, and `unit` is what one is called.
    """

    def __init__(
        self,
        X: Any,
        y: NDArray[Any],
        seeds: Seeds,
        classes: bool = True,
        groups: Any = None,
        unit: str = "group",
    ) -> None:
        with as_input_error():
            self.X, self.y = indexable(X, y)
        if not len(y):
            raise InputError("Found 0 samples. Give at least one row to fit on.")
        self.seeds, self.keys, self.findings = seeds, RowKeys.of_table(self.X, self.y), Findings()
        self.groups = None if groups is None else checked_groups(groups, len(y))
        self.unit = None if groups is None else unit
        if self.groups is not None:
            self.keys = replace(self.keys, identities=group_keys(self.groups))
        # Classes are hashed by their places, so that their names change no split and no draw.
        self._coded = self.keys
        if classes:
            self._coded = self.keys.labelled(np.unique(y, return_inverse=True)[1])
        self._coded_sha256, self._recorded = self._coded.sha256(), {"split": seeds.split}
        self.units = order_units(self._coded, self.y, seeds.split, self.groups)
        self.set_aside(0)

    def set_aside(self, count: int, *, counted_from_labels: bool = False) -> None:
        """Give the first `count` units of the order to training."""
        self.training_units, self._counted_from_labels = count, counted_from_labels
        self.training: Positions = np.sort(self.units.rows_of(0, count))
        self.certifying: Positions = np.sort(self.units.rows_of(count))

    def training_size(self, test_size: object) -> int:
        """As in `train_test_split`, except that a single unit goes to training."""
        certifying = math.ceil(checked_share("test_size", test_size) * len(self.units))
        return max(len(self.units) - certifying, 1)

    def take(self, rows: Positions) -> tuple[Any, NDArray[Any]]:
        """A copy of some rows. Take one for each model, since a step may change it in place."""
        if not len(rows):
            return None, self.y[:0]
        return _safe_indexing(self.X, rows), self.y[rows]

    def cases(self, rows: Positions) -> Cases:
        grouped = self.groups is not None
        keys = self.keys.identities if grouped else self._coded.contents
        return Cases(self.y[rows], keys[rows], grouped, self.seeds.split, self._coded_sha256)

    def draw(self, mean: Array, sigma: Array | float) -> Array:
        """The one certifying draw from a Gaussian posterior, which must be frozen by now."""
        if (seed := self.seeds.draw) is None:
            seed = fresh_seed()
            self.findings.record("fresh-draw")
        else:
            self.findings.record("keyed-draw", seed=seed)
        self._recorded["draw"] = seed
        return gaussian_draw(mean, sigma, seed, self._coded_sha256)

    def split_premises(self) -> list[Premise]:
        stated = []
        if len(self.training):
            code = "set-aside-by-position" if self.unit is None else "set-aside-by-id"
            code = "set-aside-by-hash" if self.units.keyed_by_rows else code
            stated.append(premise(code, rows=len(self.training), others=len(self.certifying)))
            stated += [Premise("aside-count-paid")] * self._counted_from_labels
        if self.unit is not None:
            sizes = {"rows": len(self.y), "groups": len(self.units)}
            stated.append(premise("groups-whole", unit=self.unit, **sizes))
        return stated

    def certificate(
        self,
        arguments: Sequence[Argument],
        budget: Budget,
        model: Any,
        predictions: NDArray[Any],
        premises: Iterable[Premise] = (),
    ) -> Certificate:
        """`predictions` are those of `model` on the certifying rows."""
        stated = [*premises, premise("settings-first", seed=self.seeds.split)]
        self.findings.premises[:0] = [*stated, *self.split_premises()]
        if len(self.training):
            self.units.note(self.findings)
        note_equal_rows(
            self.keys.take(self.certifying), self.keys.take(self.training), self.findings
        )
        return issue_on_rows(
            arguments, budget, self.keys, model, predictions, self.findings, self._recorded
        )


def issue_on_rows(
    arguments: Sequence[Argument],
    budget: Budget,
    rows: RowKeys,
    model: Any,
    predictions: NDArray[Any],
    findings: Findings,
    seeds: dict[str, int],
) -> Certificate:
    model_hash = predictions_hash(predictions)
    findings.record("model-settings", model=described(model))
    asked = tuple(each.proof.about() for each in arguments)
    figures = tuple(each.claims[0].empirical_risk for each in arguments)
    outcome = model_hash, asked, figures, *seeds.items()
    count_attempt({rows.sha256()}, outcome, budget.attempts, findings)
    return issue(
        arguments,
        budget,
        premises=findings.premises,
        warnings=findings.warnings,
        data_hash=examples_hash(rows),
        model_hash=model_hash,
        seeds=seeds | findings.seeds,
    )


def examples_hash(rows: RowKeys) -> str:
    """Of the rows, their labels and any groups, in any order."""
    if len(rows.identities):
        rows = replace(rows, contents=scramble(rows.contents + rows.identities))
    return f"examples-v1:{rows.sha256()}"
