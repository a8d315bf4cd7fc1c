"""Fitting a grid of candidates on one part of the rows, and picking the winner on the other."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.parallel import Parallel, delayed

from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise
from riskcert.errors import InputError
from riskcert.progress import progress_bar
from riskcert.rules.claims import Argument
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior
from riskcert.sklearn.checks import Positions
from riskcert.sklearn.frozen.finding import is_frozen, thawed
from riskcert.sklearn.models import Model, check_kind, fit_model
from riskcert.sklearn.sample import SplitRows
from riskcert.sklearn.wrappers.questions import Question, Values

_FOLDS = 3


class Search:
    """The candidates are fixed by the training part alone, so a union bound pays for the pick."""

    def __init__(
        self, estimator: Any, param_grid: Any, kind: str, *, n_jobs: int | None, progress: bool
    ) -> None:
        check_kind(estimator, kind)
        if is_frozen(estimator) and param_grid:
            raise InputError(
                "A FrozenEstimator has no parameters to search. To pick among fitted models, "
                "give riskcert.certify a table of their losses."
            )
        try:
            self.params = list(ParameterGrid({} if param_grid is None else param_grid))
            self.candidates = [
                clone(estimator).set_params(**clone(params, safe=False)) if params else estimator
                for params in self.params
            ]
        except (TypeError, ValueError) as error:
            raise InputError(f"param_grid cannot be used: {error}") from error
        if not self.candidates:
            raise InputError("param_grid has no candidates. Give at least one, or None.")
        for candidate in self.candidates:
            check_kind(candidate, kind)
        self._title = type(thawed(estimator)).__name__
        self.names = [self._title]
        if len(self.params) > 1:
            self.names = [f"{index}: {_shown(each)}" for index, each in enumerate(self.params)]
        self._n_jobs, self._progress = n_jobs, progress

    def fit(
        self, sample: SplitRows, training: Positions, held_out: Positions
    ) -> Iterator[tuple[Model, Values]]:
        """Each candidate fitted on `training`, with its predictions on `held_out`."""
        fits = Parallel(n_jobs=self._n_jobs, return_as="generator")(
            delayed(_fit_and_predict)(
                candidate, *sample.take(training), sample.take(held_out)[0], sample.seeds.training
            )
            for candidate in self.candidates
        )
        with progress_bar("Fitting", len(self.candidates), show=self._progress) as advance:
            for fit in fits:
                yield fit
                advance(1)

    def learn_prior(self, sample: SplitRows, question: Question) -> tuple[Prior, list[Premise]]:
        """Favour the candidates that do well in a cross-validation within the training part."""
        shuffled = sample.units.rows_of(0, sample.training_units)
        if len(self.candidates) == 1 or len(shuffled) < _FOLDS:
            return Prior.uniform(len(self.candidates)), []
        summaries = []
        for fold in map(np.sort, np.array_split(shuffled, _FOLDS)):
            fits = self.fit(sample, np.setdiff1d(shuffled, fold), fold)
            predictions = [predicted for _, predicted in fits]
            summaries.append(question.summary(self.names, sample.y[fold], predictions))
        losses = sum(summaries[1:], summaries[0]).losses
        prior = Prior.learnt(losses, len(shuffled) / len(sample.y), sample.seeds.split)
        return prior, [Premise("grid-prior-apart")]

    def argue(
        self,
        questions: Sequence[Question],
        prior: Prior,
        y: Values,
        predictions: Sequence[Values],
        delta: float,
    ) -> tuple[int, list[Argument]]:
        """The candidate with the least bound for the first question, and its answers to all."""
        events = [
            Event(each.summary(self.names, y, predictions), prior, each.delta(delta), each.quantity)
            for each in questions
        ]
        winner = events[0].leaders(1)[0]
        settings = f" with {_shown(self.params[winner])}" if self.params[winner] else ""
        family = Family("estimator", {"model": self._title + settings})
        return winner, [event.argue([Choice.on(winner)], family) for event in events]


def _fit_and_predict(
    candidate: Any, X: Any, y: Values, unseen: Any, seed: int
) -> tuple[Model, Values]:
    model = fit_model(candidate, X, y, seed)
    return model, y[:0] if unseen is None else model.predict(unseen)


def _shown(params: dict[str, Any]) -> str:
    """On one line, and without memory addresses, so that the same fit gives the same bytes."""
    values = {
        name: each.item() if isinstance(each, np.generic) else each for name, each in params.items()
    }
    text = ", ".join(f"{name}={value!r}" for name, value in sorted(values.items()))
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())
