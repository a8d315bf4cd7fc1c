"""Fitting a grid of candidates on one part of the rows, and picking the winner on the other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils.parallel import Parallel, delayed

from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise
from riskcert.certificate.quantities import Auc
from riskcert.errors import InputError
from riskcert.evidence.predictions import Outputs, rows_follow_predictions, summarise_outputs
from riskcert.evidence.tally import blunt_sharpness
from riskcert.progress import progress_bar
from riskcert.rules.budget import checked_count
from riskcert.rules.selection.priors import Prior
from riskcert.sklearn.checks import Positions
from riskcert.sklearn.description import settings_line
from riskcert.sklearn.early_stopping import validation_share
from riskcert.sklearn.frozen.finding import is_frozen, thawed
from riskcert.sklearn.models import Model, check_kind, fit_model
from riskcert.sklearn.sample import SplitRows
from riskcert.sklearn.wrappers.fit_params import for_rows, starts_warm
from riskcert.sklearn.wrappers.questions import Question, Values

_FOLDS = 3


class Search:
    """The candidates are fixed by the training part alone, so a union bound pays for the pick."""

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        kind: str,
        *,
        n_iter: int | None,
        seed: int,
        fit_params: Mapping[str, Any],
        validation_size: float | None,
        n_jobs: int | None,
        progress: bool,
    ) -> None:
        check_kind(estimator, kind)
        if is_frozen(estimator) and param_grid:
            raise InputError(
                "A FrozenEstimator has no parameters to search. To pick among fitted models, "
                "give riskcert.certify a table of their losses."
            )
        try:
            self.params = _settings({} if param_grid is None else param_grid, n_iter, seed)
            self.candidates = [
                clone(estimator).set_params(**clone(params, safe=False)) if params else estimator
                for params in self.params
            ]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"param_grid cannot be used: {error}. Give lists of values, or distributions "
                "with n_iter."
            ) from error
        if not self.candidates:
            raise InputError("param_grid has no candidates. Give at least one, or None.")
        for candidate in self.candidates:
            check_kind(candidate, kind)
        self._title = type(thawed(estimator)).__name__
        self.names = [self._title]
        if len(self.params) > 1:
            self.names = [
                f"{index}: {settings_line(each)}" for index, each in enumerate(self.params)
            ]
        self._n_jobs, self._progress, self._fit_params = n_jobs, progress, fit_params
        self.warm_start = starts_warm(fit_params)
        self._validation_shares = [
            0.0 if is_frozen(each) else validation_share(each, fit_params, validation_size)
            for each in self.candidates
        ]

    def fit(
        self, sample: SplitRows, training: Positions, held_out: Positions, ranked: str | None
    ) -> Iterator[tuple[Model, Outputs]]:
        """Each candidate fitted on `training`, with its outputs on `held_out`."""
        fits = Parallel(n_jobs=self._n_jobs, return_as="generator")(
            delayed(_fit_and_predict)(
                self._fitting(candidate, share, sample, training), *sample.take(held_out), ranked
            )
            for candidate, share in zip(self.candidates, self._validation_shares, strict=True)
        )
        with progress_bar("Fitting", len(self.candidates), show=self._progress) as advance:
            for fit in fits:
                yield fit
                advance(1)

    def learn_prior(self, sample: SplitRows, question: Question) -> tuple[Prior, list[Premise]]:
        """Favour the candidates that do well in a cross-validation within the training part."""
        if len(self.candidates) == 1 or sample.training_units < _FOLDS:
            return Prior.uniform(len(self.candidates)), []
        if rows_follow_predictions(question.quantity):  # their totals could not be compared
            question = Question(question.quantity.mean)
        summaries = []
        for units in np.array_split(np.arange(sample.training_units), _FOLDS):
            fold = np.sort(sample.units.rows_of(units[0], units[-1] + 1))
            rest, ranked = np.setdiff1d(sample.training, fold), ranked_class([question])
            outputs = [each for _, each in self.fit(sample, rest, fold, ranked)]
            cases = sample.cases(fold)
            summaries.append(
                summarise_outputs(question.quantity, self.names, cases, outputs, question.losses)
            )
        losses = sum(summaries[1:], summaries[0]).losses
        share = sample.training_units / len(sample.units)
        prior = Prior.learnt(losses, share, sample.seeds.split, blunt_sharpness(losses.n))
        return prior, [Premise("grid-prior-apart")]

    def family(self, winner: int) -> Family:
        settings = f" with {settings_line(self.params[winner])}" if self.params[winner] else ""
        return Family("estimator", {"model": self._title + settings})

    def _fitting(
        self, candidate: Any, validation_share: float, sample: SplitRows, rows: Positions
    ) -> Callable[[], Model]:
        validation = None
        if validation_share:
            watched = sample.units.part(rows, validation_share)
            rows = np.setdiff1d(rows, watched)
            if is_classifier(candidate):  # boosters refuse a class that they were not taught
                watched = watched[np.isin(sample.y[watched], sample.y[rows])]
            validation = sample.take(watched) if len(watched) else None
        params = for_rows(self._fit_params, rows, len(sample.y))
        seed = sample.seeds.training
        return partial(fit_model, candidate, *sample.take(rows), seed, params, validation)


def ranked_class(questions: Sequence[Question]) -> str | None:
    """The class whose scores an AUC needs."""
    return next((q.quantity.positive for q in questions if isinstance(q.quantity, Auc)), None)


def _settings(param_grid: Any, n_iter: int | None, seed: int) -> list[dict[str, Any]]:
    if n_iter is None:
        return list(ParameterGrid(param_grid))
    return list(ParameterSampler(param_grid, checked_count(n_iter, "n_iter"), random_state=seed))


def _fit_and_predict(
    fit: Callable[[], Model], X: Any, y: Values, ranked: str | None
) -> tuple[Model, Outputs]:
    model = fit()
    return model, model.outputs(X, y, ranked)
