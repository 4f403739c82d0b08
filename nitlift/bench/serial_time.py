"""The part of a job that more cores cannot shorten: what runs in order, and what holds the GIL. It needs Linux."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import NamedTuple

from nitlift.render.overlap import IN_ORDER

_PROBE_SECONDS, _PROBES_A_READING = 0.002, 10


class SerialTime(NamedTuple):
    cpu_seconds: float
    """Of all threads."""
    in_order_seconds: float
    """The CPU time of the job's own thread, the reader's and the writer's."""
    gil_seconds: float


def serial_time(job: Callable[[], object]) -> SerialTime:
    """A probe sleeps again and again. If it is put to sleep a second time on waking, the GIL was held."""
    import resource

    def sleeps() -> int:
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

    def read_clocks() -> None:
        for thread in threading.enumerate():
            if thread is own or thread.name.startswith(IN_ORDER):
                with suppress(OSError):  # it has ended
                    clocks[thread] = int(Path(f"/proc/self/task/{thread.native_id}/schedstat").read_text().split()[0])

    def probe() -> None:
        while not done.is_set():
            before = sleeps()
            sleep(_PROBE_SECONDS)
            waits.append(sleeps() - before > 1)
            if len(waits) % _PROBES_A_READING == 0:
                read_clocks()

    own, done, prober = threading.current_thread(), threading.Event(), threading.Thread(target=probe)
    clocks: dict[threading.Thread, int] = {}
    waits: list[bool] = []
    read_clocks()
    start_nanoseconds, start, start_cpu = sum(clocks.values()), perf_counter(), process_time()
    prober.start()
    try:
        job()
    finally:
        done.set()
        prober.join()
    read_clocks()
    gil_seconds = (perf_counter() - start) * sum(waits) / max(len(waits), 1)
    return SerialTime(process_time() - start_cpu, (sum(clocks.values()) - start_nanoseconds) / 1e9, gil_seconds)
