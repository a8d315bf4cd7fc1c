"""Progress bars for long work, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    description: str, total: float | None, *, show: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar. Logs and pipes get no bar."""
    if show:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        console = Console(stderr=True)
        if console.is_terminal or console.is_jupyter:
            with Progress(console=console, transient=True) as bar:
                task = bar.add_task(escape(description), total=total)
                yield lambda amount: bar.advance(task, amount)
            return
    yield lambda _amount: None
