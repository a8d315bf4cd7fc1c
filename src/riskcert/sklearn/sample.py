"""The rows given to `fit`: their split, their seeds, and the certificate that rests on them."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, indexable

from riskcert.bounds.rounding import Array
from riskcert.certificate.document import Certificate
from riskcert.certificate.premises import Premise, premise
from riskcert.errors import InputError
from riskcert.evidence.rows.attempts import count_attempt
from riskcert.evidence.rows.draws import fresh_seed, gaussian_draw
from riskcert.evidence.rows.findings import Findings
from riskcert.evidence.rows.keys import RowKeys, keys_sha256, value_keys
from riskcert.evidence.rows.overlap import note_equal_rows
from riskcert.evidence.rows.splitting import order_units
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument
from riskcert.sklearn.checks import Positions, as_input_error
from riskcert.splits import checked_seed, text_keys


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
    """Rows in two parts, `training` and `certifying`, cut from one seeded order."""

    def __init__(self, X: Any, y: NDArray[Any], seeds: Seeds, *, classes: bool = True) -> None:
        with as_input_error():
            self.X, self.y = indexable(X, y)
        if not len(y):
            raise InputError("Found 0 samples. Give at least one row to fit on.")
        self.seeds, self.keys, self.findings = seeds, RowKeys.of_table(self.X, self.y), Findings()
        # Classes are hashed by their places, so that their names change no split and no draw.
        coded = self.keys.labelled(np.unique(y, return_inverse=True)[1]) if classes else self.keys
        self._coded_sha256, self._recorded = coded.sha256(), {"split": seeds.split}
        self.units = order_units(coded, self.y, seeds.split)
        self.set_aside(0)

    def set_aside(self, count: int, *, counted_from_labels: bool = False) -> None:
        """Give the first `count` units of the order to training."""
        self.training_units, self._counted_from_labels = count, counted_from_labels
        self.training: Positions = np.sort(self.units.rows_of(0, count))
        self.certifying: Positions = np.sort(self.units.rows_of(count))

    def training_size(self, test_size: object) -> int:
        """As in `train_test_split`, except that a single unit goes to training."""
        if not (isinstance(test_size, Real) and 0 < float(test_size) < 1):
            raise InputError(
                f"test_size is {test_size!r}. Give the share of rows that certify, between 0 and 1."
            )
        return max(len(self.units) - math.ceil(float(test_size) * len(self.units)), 1)

    def take(self, rows: Positions) -> tuple[Any, NDArray[Any]]:
        """A copy of some rows. Take one for each model, since a step may change it in place."""
        if not len(rows):
            return None, self.y[:0]
        return _safe_indexing(self.X, rows), self.y[rows]

    def draw(self, mean: Array, sigma: Array | float) -> Array:
        """The one certifying draw from a Gaussian posterior, which must be frozen by now."""
        if (seed := self.seeds.draw) is None:
            seed = fresh_seed()
            self.findings.record("fresh-draw")
        else:
            self.findings.record("keyed-draw", seed=seed)
        self._recorded["draw"] = seed
        return gaussian_draw(mean, sigma, seed, self._coded_sha256)

    def certificate(
        self,
        arguments: Sequence[Argument],
        budget: Budget,
        predictions: NDArray[Any],
        premises: Iterable[Premise] = (),
    ) -> Certificate:
        stated = [*premises, premise("settings-first", seed=self.seeds.split)]
        if len(self.training):
            code = "set-aside-by-hash" if self.units.keyed_by_rows else "set-aside-by-position"
            stated.append(premise(code, rows=len(self.training), others=len(self.certifying)))
            stated += [Premise("aside-count-paid")] * self._counted_from_labels
        self.units.note(self.findings, split=bool(len(self.training)))
        note_equal_rows(
            self.keys.take(self.certifying), self.keys.take(self.training), self.findings
        )
        return issue_on_rows(
            arguments, budget, self.keys, predictions, stated, self.findings, self._recorded
        )


def issue_on_rows(
    arguments: Sequence[Argument],
    budget: Budget,
    rows: RowKeys,
    predictions: NDArray[Any],
    premises: Iterable[Premise],
    findings: Findings,
    seeds: dict[str, int],
) -> Certificate:
    """A model is named by its predictions on the certifying rows: pickles are not stable enough."""
    model_hash = f"predictions-v1:{keys_sha256(value_keys(predictions))}"
    asked = tuple((claim.loss, claim.subject) for each in arguments for claim in each.claims)
    count_attempt({rows.sha256()}, (model_hash, asked, *seeds.items()), budget.attempts, findings)
    return issue(
        arguments,
        budget,
        premises=[*premises, *findings.premises],
        warnings=findings.warnings,
        data_hash=f"examples-v1:{rows.sha256()}",
        model_hash=model_hash,
        seeds=seeds,
    )
