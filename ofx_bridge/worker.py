"""The child process that renders for one host. It ends when its pipe closes or its parent goes.

The plug-in runs `python -m nitlift.ofx_bridge.worker VERSION REQUESTS REPLIES MEMORY RESOURCES`, where the middle
three are inherited. Each request has a thread, because a host may need another render in order to answer `fetch`.

    render, stamp  ->  any number of fetch, answered in order by frame  ->  done or failed
    abort, forget      have no reply of their own
"""

import os
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

from nitlift.errors import Error
from nitlift.ofx_bridge.records import VERSION, Record, decode, encode

if TYPE_CHECKING:
    from nitlift.ofx_bridge.node_runner import NodeRunner

_HEARTBEAT_SECONDS = 0.25
_IDLE_SECONDS = 2
_MAX_JOBS = 4096


class RenderCall:
    def __init__(self, worker: "Worker", record: Record) -> None:
        self.kind, self.fields = record
        self.answers: SimpleQueue[dict[str, str] | None] = SimpleQueue()
        self._worker, self._claimed = worker, threading.Lock()

    def claim(self) -> bool:
        """True once. Whoever claims a job answers it, so one that is aborted in the queue frees its memory at once."""
        return self._claimed.acquire(blocking=False)

    def fetch(self, number: int, input_name: str = "", *, step: int = 1, slot: int = 0) -> None:
        """Asks for a frame of the source, or of an optional input. It replaces the last picture in that slot."""
        fields = {"frame": number, "input": input_name, "step": step, "slot": slot}
        self._worker.send("fetch", {"id": self.fields["id"], **fields})

    def fetched(self) -> str:
        """Where the plug-in has put the next frame that was asked for; nothing if the host has none."""
        if (answer := self.answers.get()) is None:
            raise Error("aborted")
        return answer.get("image", "")


class Worker:
    def __init__(self, replies: int, memory: int, resources: Path) -> None:
        self._replies, self._memory, self._resources = os.fdopen(replies, "wb"), memory, resources
        self._jobs: dict[str, RenderCall] = {}
        self._runner: NodeRunner | None = None
        self._threads = ThreadPoolExecutor(_MAX_JOBS)  # reused, as each new thread starts a team of OpenMP's
        self._finished_at: float | None = None
        self._sending, self._loading = threading.Lock(), threading.Lock()

    def send(self, kind: str, fields: Mapping[str, object]) -> None:
        with self._sending:
            self._replies.write(encode(kind, fields))
            self._replies.flush()

    def receive(self, record: Record) -> None:
        job = self._jobs.get(record.fields.get("id", ""))
        if record.kind in ("render", "stamp"):
            job = self._jobs[record.fields["id"]] = RenderCall(self, record)
            self._threads.submit(self._run, job)
        elif record.kind == "frame" and job:
            job.answers.put(record.fields)
        elif record.kind == "abort" and job:
            job.answers.put(None)
            if job.claim():
                self._finish(job, "failed", "aborted")
        elif record.kind == "forget" and self._runner:
            self._runner.forget(record.fields["instance"], destroyed="destroyed" in record.fields)

    def watch(self, parent: int) -> None:
        """Tells the plug-in that a long render is no hang. A host's fork can hold the pipe open, hence `parent`."""
        with suppress(OSError):
            while os.getppid() == parent:
                if self._jobs:
                    self.send("alive", {})
                elif self._runner and self._finished_at and time.monotonic() - self._finished_at > _IDLE_SECONDS:
                    self._finished_at = None
                    self._threads.submit(self._runner.rest)
                time.sleep(_HEARTBEAT_SECONDS)
        os._exit(0)

    def _run(self, job: RenderCall) -> None:
        try:
            text = self._loaded().run(job)
        except BaseException as error:  # a node may raise anything, and the host must hear of it
            job.claim()
            self._finish(job, "failed", str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}")
        else:
            self._finish(job, "done", text)

    def _finish(self, job: RenderCall, kind: str, text: str) -> None:
        self._finished_at = time.monotonic()
        if self._jobs.pop(job.fields["id"], None):
            self.send(kind, {"id": job.fields["id"], "text": " ".join(text.splitlines())})

    def _loaded(self) -> "NodeRunner":
        with self._loading:
            if self._runner is None:
                from nitlift.ofx_bridge.node_runner import NodeRunner  # slow, so the heartbeat starts first

                self._runner = NodeRunner(self._memory, self._resources)
            return self._runner


def _descriptors(inherited: list[int]) -> list[int]:
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        ctypes.windll.kernel32.SetDllDirectoryW(None)  # Nuke's reaches its children, and holds an old C++ runtime
        inherited = [msvcrt.open_osfhandle(handle, 0) for handle in inherited]
    else:
        os.closerange(max(inherited) + 1, 1 << 16)  # whatever else the host left open
    for descriptor in inherited:
        os.set_inheritable(descriptor, False)
    return inherited


def main() -> None:
    version, *inherited, resources = sys.argv[1:]
    if version != str(VERSION):
        sys.exit("the plug-in and this nitlift are of different releases; run `nitlift install` again")
    os.umask(os.umask(0) | 0o022)  # Resolve's is 000
    # After a render the host needs the cores, on which OpenMP's threads would spin for 5 ms (GNU) or 200 (the others).
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    requests, replies, memory = _descriptors([int(number) for number in inherited])
    worker = Worker(replies, memory, Path(resources))
    threading.Thread(target=worker.watch, args=(os.getppid(),), daemon=True).start()
    for line in os.fdopen(requests, "rb"):
        worker.receive(decode(line))
    os._exit(0)  # without waiting for a render that nobody wants


if __name__ == "__main__":
    main()
