"""`nitlift farm run`: a batch's tasks, handed to Dask as they become ready."""

import os
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import distributed

from nitlift.errors import Error, InputError, exit_code_of
from nitlift.render.farm.plan import Job, Plan
from nitlift.render.threads import granted_cpus, use_threads

if TYPE_CHECKING:
    from nitlift.render.job_loop import Result

_RETRIES = 2  # of a task that raises. Dask itself moves the tasks of a worker that dies.


class Failure(NamedTuple):
    message: str
    exit_code: int


@dataclass
class Outcome:
    job: Job
    result: "Result"
    failure: Failure | None = None


def run_jobs(
    client: distributed.Client,
    jobs: list[Job],
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[Outcome]:
    """Each job's outcome, as it ends. Earlier jobs go first, and one that fails does not stop the others."""
    from nitlift.render.job_loop import Result

    outcomes, run_id = [Outcome(job, Result()) for job in jobs], secrets.token_hex(4)
    plans: dict[int, Plan] = {}
    chunks_left: dict[int, int] = {}
    frames_left: dict[int, int] = {}
    running: list[dict[distributed.Future[Any], tuple[str, int]]] = [{} for _ in jobs]
    finished = distributed.as_completed(loop=client.loop)
    unplanned, done_frames, all_frames = len(jobs), 0, 0

    def submit(number: int, step: str, index: int) -> None:
        future = client.submit(
            _attempt,
            *(plans.get(number, jobs[number]), step, index, threads),
            key=(f"nitlift-{step}-{run_id}", number, index),
            priority=2 if step == "plan" else -2 * number + (step != "analyse"),
            retries=_RETRIES,
        )
        running[number][future] = step, index
        finished.add(future)

    for number in range(len(jobs)):
        submit(number, "plan", 0)
    for future in finished:
        number = future.key[1]
        if future not in running[number]:  # its job has failed
            continue
        (step, index), outcome, result = running[number].pop(future), outcomes[number], _result_of(future)
        unplanned -= step == "plan"
        if isinstance(result, Failure):
            outcome.failure = result
            client.cancel(list(running[number]))
            running[number].clear()
            all_frames -= frames_left.get(number, 0)
        elif step == "plan":
            plans[number], chunks_left[number] = result, result.task_count("render")
            frames_left[number] = len(result.frames)
            all_frames += len(result.frames)
            for piece in range(result.task_count("analyse")):
                submit(number, "analyse", piece)
        else:
            _add(outcome.result, result)
            for chunk in plans[number].chunks_of(index) if step == "analyse" else ():
                submit(number, "render", chunk)
            if step == "render":
                done_frames += len(plans[number].chunk(index))
                frames_left[number] -= len(plans[number].chunk(index))
                chunks_left[number] -= 1
                if not chunks_left[number]:
                    submit(number, "join", 0)
        if progress and not unplanned:
            progress(done_frames, all_frames)
        if not running[number]:
            yield outcome


def _add(total: "Result", part: "Result") -> None:
    total.frames += part.frames
    total.skipped_frames += part.skipped_frames
    total.repaired_pixels += part.repaired_pixels
    total.light_levels = part.light_levels or total.light_levels
    for note in part.notes:
        total.note(note)


def _result_of(future: "distributed.Future[Any]") -> Any:
    try:
        return future.result()
    except distributed.KilledWorker:
        return Failure("each worker that took one of its tasks died; is it short of memory?", Error.exit_code)
    except CancelledError:
        return Failure("the scheduler was lost", Error.exit_code)
    except Exception as error:
        message = str(error) if isinstance(error, Error | OSError) else f"{type(error).__name__}: {error}"
        return Failure(message, Error.exit_code)


def _attempt(work: Any, step: str, index: int, threads: int | None) -> object:
    """On a worker. A fault that no retry can mend is returned, not raised, so that Dask does not retry it."""
    from nitlift.render.farm import tasks  # the scheduler imports this module too, and needs no torch

    use_threads(threads or _share_of_cpus())
    try:
        if step == "plan":
            return tasks.plan_job(work, prepare=True)
        return tasks.run_task(work, step, index, prepared=True)
    except InputError as error:
        if exit_code_of(error) != InputError.exit_code:
            raise
        return Failure(str(error), InputError.exit_code)


def _share_of_cpus() -> int:
    """Dask sets OMP_NUM_THREADS to 1, whatever the machine. So the CPUs are shared out among its tasks here."""
    worker = distributed.get_worker()
    host = urlsplit(worker.address).hostname
    everywhere = distributed.get_client().nthreads()
    on_host = sum(slots for address, slots in everywhere.items() if urlsplit(address).hostname == host)
    # A SLURM job's CPUs are its own, whatever else runs on the node.
    return max(1, granted_cpus() // max(worker.state.nthreads, 0 if "SLURM_JOB_ID" in os.environ else on_host))
