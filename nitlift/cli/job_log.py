"""What a job says as it runs: to a person, to a farm's log parser, or as JSON."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from datetime import UTC, datetime

from nitlift.cli.output import progress_bar, progress_lines, say
from nitlift.errors import exit_code_of

JSON_LOG_VERSION = 1


class JobLog:
    def progress(self) -> AbstractContextManager[Callable[[int, int], None]]:
        return progress_bar() if sys.stderr.isatty() else nullcontext(progress_lines())

    def note(self, message: str) -> None:
        say(message)

    def done(self, message: str, **fields: object) -> None:
        _print(message)

    def summary(self, message: str) -> None:
        _print(message)

    def failed(self, message: str, exit_code: int, source: str) -> None:
        """One source of a batch, which goes on."""
        say(f"failed{', and may succeed if run again' * (exit_code == 1)}: {source}: {message}")

    def error(self, message: str, exit_code: int) -> None:
        """What ends the command. It goes to standard error in any case."""


class _Lines(JobLog):
    @contextmanager
    def progress(self) -> Iterator[Callable[[int, int], None]]:
        shown = None

        def update(done: int, total: int) -> None:
            nonlocal shown
            if (percent := 100 * done // max(total, 1)) != shown:
                shown = percent
                self._progress(percent, done, total)

        yield update

    def _progress(self, percent: int, done: int, total: int) -> None:
        _print(f"Progress: {percent}%")
        _print(f"openjd_progress: {percent}")

    def error(self, message: str, exit_code: int) -> None:
        _print(f"openjd_fail: {message}")


class _Json(_Lines):
    def _progress(self, percent: int, done: int, total: int) -> None:
        _event("progress", percent=percent, done=done, total=total)

    def note(self, message: str) -> None:
        _event("note", message=message)

    def done(self, message: str, **fields: object) -> None:
        _event("done", message=message, **fields)

    def summary(self, message: str) -> None:
        _event("summary", message=message)

    def failed(self, message: str, exit_code: int, source: str) -> None:
        _event("failed", message=message, source=source, retry=exit_code == 1)

    def error(self, message: str, exit_code: int) -> None:
        _event("error", message=message, exit_code=exit_code, retry=exit_code == 1)


LOGS = {"text": JobLog, "farm": _Lines, "json": _Json}


@contextmanager
def open_log(kind: str) -> Iterator[JobLog]:
    log = LOGS[kind]()
    try:
        yield log
    except Exception as error:
        log.error(str(error) or type(error).__name__, exit_code_of(error))
        raise


@contextmanager
def open_job(log: str, threads: int | None, *, prints_result: bool = False) -> Iterator[JobLog]:
    """Obeys --log and --threads. Where standard output is for the job's result, the log goes to standard error."""
    from nitlift.render.threads import use_threads

    use_threads(threads)
    with redirect_stdout(sys.stderr) if prints_result else nullcontext(), open_log(log) as events:
        yield events


def _event(event: str, **fields: object) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    print(json.dumps({"version": JSON_LOG_VERSION, "time": time, "event": event, **fields}), flush=True)


def _print(line: str) -> None:
    print(" ".join(line.splitlines()), flush=True)  # a file's name must not start a line that a farm obeys
