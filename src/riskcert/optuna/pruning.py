"""A race's rule for dropping a candidate, between a trial and the best so far."""

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from riskcert.racing.dropping import deficits, next_check


class RacePruner(BasePruner):
    """Prunes a trial that is unlikely to catch up with the best one on the remaining examples.

    As for `WilcoxonPruner`, score the examples in a random order, and report each result with the
    example's number as its step. NaN counts as the worst result. Pruning certifies nothing:
    `SealedSearch` does that, and does the reporting too.

    Examples:
        >>> import optuna
        >>> study = optuna.create_study(direction="maximize", pruner=RacePruner())
        >>> best = dict.fromkeys(range(100), 1.0)
        >>> study.add_trial(optuna.create_trial(value=1.0, intermediate_values=best))
        >>> trial = study.ask()
        >>> for step in range(20):
        ...     trial.report(0.0, step)
        >>> trial.should_prune()
        True
    """

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        try:
            best = study.best_trial.intermediate_values
        except ValueError:  # none is complete
            return False
        pairs = [
            (own, best[step]) for step, own in trial.intermediate_values.items() if step in best
        ]
        rows = 0  # those of the last check that a race would have made, however often this is asked
        while next_check(rows) <= len(pairs):
            rows = next_check(rows)
        sign = -1 if study.direction == StudyDirection.MAXIMIZE else 1
        losses = sign * np.array(pairs[:rows])
        seen = np.append(losses, sign * np.array(list(best.values())))
        seen = seen[np.isfinite(seen)]
        if not (0 < rows < len(best) and seen.size and np.ptp(seen)):
            return False
        # The range may come from the results, since no claim rests on this rule.
        scaled = np.nan_to_num((losses - seen.min()) / np.ptp(seen), nan=1).clip(0, 1)
        return bool(deficits(scaled, len(best))[0] > 1)
