"""Work shared among the ranks of a torch.distributed group, or done alone without one."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import distributed

from riskcert.errors import InputError, RiskcertError
from riskcert.torch.model.watcher import InexactUse

Result = TypeVar("Result")


class Ranks:
    def __init__(self, group: Any = None) -> None:
        self._group = group
        self.rank, self.size = 0, 1
        if group is not None:
            if not isinstance(group, distributed.ProcessGroup):
                raise InputError(
                    f"group is {group!r}. Give a process group that this rank belongs to, such as "
                    "torch.distributed.group.WORLD."
                )
            self.rank, self.size = group.rank(), group.size()

    def each(self, work: Callable[[], Result]) -> list[Result]:
        """Every rank's result. If one fails they all do, so that none is left waiting."""
        if self.size == 1:
            return [work()]
        outcomes = self._gather(self._outcome(work))
        failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
        if not failures:
            return outcomes
        try:
            # InexactUse starts another round, which a rank that has failed would never join.
            raise min(failures, key=lambda failure: isinstance(failure, InexactUse))
        finally:
            # An error held by its own frame keeps the group alive, whose threads abort the exit.
            del outcomes, failures

    def first(self, work: Callable[[], Result]) -> Result:
        """Rank 0's result, for all."""
        result: Any = self.each(lambda: None if self.rank else work())[0]
        return result  # type: ignore[no-any-return]

    def here(self, work: Callable[[], Result]) -> Result:
        """This rank's result, which is not sent to the others."""
        results: list[Result] = []
        self.each(lambda: results.append(work()))
        return results[0]

    def require_same(self, **values: object) -> None:
        everyone = self.each(lambda: values)
        if differing := [key for key in values if any(v[key] != values[key] for v in everyone)]:
            raise InputError(
                f"The ranks differ in their {' and '.join(differing)}. Every rank must make the "
                "same call, with the same posterior and the whole data set."
            )

    def _outcome(self, work: Callable[[], Result]) -> Result | Exception:
        try:
            return work()
        except (InputError, InexactUse) as error:
            return error
        except Exception as error:
            self._gather(RiskcertError(f"Rank {self.rank} failed: {error!r}"))
            raise

    def _gather(self, outcome: object) -> list[Any]:
        outcomes: list[Any] = [None] * self.size
        distributed.all_gather_object(outcomes, outcome, group=self._group)
        return outcomes
