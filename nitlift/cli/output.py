"""Messages and the progress bar, both on standard error."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_FIRST_LINE_SECONDS, _LINE_SECONDS = 2, 60
_LINES = 10


def allow_any_text() -> None:
    """Files and pipes get UTF-8, where Windows would give them a code page without Δ or most names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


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


def progress_lines() -> Callable[[int, int], None]:
    """In place of the bar: a line for each tenth of the frames, and one a minute. A job of a moment has none."""
    started = said = monotonic()
    tenth = 0

    def update(done: int, total: int) -> None:
        nonlocal said, tenth
        now, reached = monotonic(), _LINES * done // max(total, 1)
        is_due = reached > tenth or now - said >= _LINE_SECONDS
        if is_due and 0 < done < total and now - started >= _FIRST_LINE_SECONDS:
            said, tenth, left = now, reached, round((now - started) * (total - done) / done)
            say(f"{100 * done // total}%: {done} of {total} frames, about {left // 60}:{left % 60:02} left")

    return update
