"""Messages and the progress bar, both on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    print("nitlift:", " ".join(message.splitlines()), file=sys.stderr)


@contextmanager
def progress_bar(unit: str = "frames") -> Iterator[Callable[[int, int], None]]:
    """A callback for (done, total). The bar shows only in a terminal, and goes when the work is done."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]}"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None, rate="starting")

        def update(done: int, total: int) -> None:
            speed = bar.tasks[0].speed
            rate = "finishing" if done == total else f"{speed:.2f} {unit}/s" if speed else ""
            bar.update(task, completed=done, total=total, rate=rate)

        yield update
