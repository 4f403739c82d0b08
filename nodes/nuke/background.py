"""Running a job while the interface stays alive."""

from __future__ import annotations

import html
import threading
from functools import partial
from pathlib import Path

import nuke

from ..client import ScriptError, command
from .jobs import NodeCommand

_running: set[str] = set()


def tell(*lines: str) -> None:
    """Nuke's dialogs take anything like a tag for rich text."""
    nuke.message("<qt>" + "<br>".join(map(html.escape, lines)))


def start(title: str, job: NodeCommand) -> None:
    if job.output in _running:
        raise ScriptError(f"{job.output} is already being written")
    _running.add(job.output)
    threading.Thread(target=_work, args=(title, job), name="nitlift", daemon=True).start()


def _work(title: str, job: NodeCommand) -> None:
    """Touches no node: Nuke allows that on its main thread alone."""
    task = nuke.ProgressTask(title)
    try:
        task.setMessage(Path(job.output).name)
        nuke.executeInMainThread(partial(_finish, job, command.run(job.arguments, task.isCancelled)))
    except command.Cancelled:
        pass
    except ScriptError as error:
        nuke.executeInMainThread(partial(tell, str(error)))
    finally:
        _running.discard(job.output)
        del task  # this closes its bar


def _finish(job: NodeCommand, output: command.CommandOutput) -> None:
    try:
        tell(*job.finish(output))
    except ScriptError as error:
        tell(str(error))
    except ValueError:  # what any use of a deleted node raises
        tell(f"wrote {job.output}, but its node is gone")
