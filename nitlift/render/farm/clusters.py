"""Where a batch runs: a Dask cluster of its own on this machine, one that exists, or one on SLURM."""

import atexit
import logging
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nitlift.errors import Error, InputError
from nitlift.render.threads import granted_cpus

try:
    import cryptography  # noqa: F401
    import dask.config
    import distributed
    from distributed.system import MEMORY_LIMIT
    from tornado.ioloop import PeriodicCallback
except ImportError as error:
    raise InputError(f"`nitlift farm run` needs {error.name}: in nitlift's clone, pip install '.[farm]'") from error

_LOOPBACK = "127.0.0.1"
_WORKER_BYTES = 4 * 1024**3  # room for a UHD frame at full quality, and its encoder
_JOBQUEUE_WALLTIME = "00:30:00"  # its default, in which the join of a feature cannot finish
_SLURM_WALLTIME = "12:00:00"
_SLURM_THREADS = 4
_REVIVE_MILLISECONDS = 5000
_LOCAL_CONFIG = {
    "distributed.deploy.lost-worker-timeout": "1h",  # a busy machine takes longer than the usual 15 s to restart one
    # These feed the dashboard, and take the CPU from the work.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


class _WithoutWebServer:
    """Even with no dashboard, Dask serves its logs and task names over plain HTTP to whoever connects."""

    http_server: Any

    def start_http_server(self, *_: object, **__: object) -> None:
        super().start_http_server([], f"{_LOOPBACK}:0")  # type: ignore[misc]
        self.http_server.stop()


class _Scheduler(_WithoutWebServer, distributed.Scheduler):
    pass


class _Worker(_WithoutWebServer, distributed.Worker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # It has a process of its own, whose teardown takes seconds and makes OpenImageIO print a list of leaks.
        atexit.register(os._exit, 0)


def worker_environments(workers: int | None, threads: int | None, *, on_gpus: bool) -> list[dict[str, str]]:
    """One for each local worker: one a GPU, or else as many as the CPUs and the memory allow."""
    if not on_gpus:
        return [{}] * (workers or max(1, min(granted_cpus() // (threads or 1), MEMORY_LIMIT // _WORKER_BYTES)))
    import torch

    from nitlift.backends.devices import select_device

    select_device("cuda")
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:count] if visible else map(str, range(count))
    return [{"CUDA_VISIBLE_DEVICES": gpu.strip()} for gpu in gpus][:workers]


@contextmanager
def local_cluster(environments: list[dict[str, str]]) -> Iterator[distributed.Client]:
    """Loopback keeps other machines out. Other users are kept out by TLS, with keys made for this one run."""
    shared = {"host": _LOOPBACK, "protocol": "tls", "security": distributed.Security.temporary()}
    with TemporaryDirectory(prefix="nitlift-") as folder:
        # Dask would pause or restart a worker for memory that it cannot spill.
        worker = shared | {"worker_class": _Worker, "nthreads": 1, "memory_limit": 0, "local_directory": folder}
        with (
            dask.config.set(_LOCAL_CONFIG | {"temporary-directory": folder}),
            distributed.SpecCluster(
                {
                    name: {
                        "cls": distributed.Nanny,
                        "options": worker | {"env": environment, "silence_logs": logging.CRITICAL},
                    }
                    for name, environment in enumerate(environments)
                },
                {"cls": _Scheduler, "options": shared | {"port": 0, "dashboard": False}},
                security=shared["security"],
                silence_logs=logging.CRITICAL,
            ) as cluster,
            distributed.Client(cluster) as client,
        ):
            reviver = PeriodicCallback(partial(_revive, cluster), _REVIVE_MILLISECONDS)
            cluster.periodic_callbacks["revive"] = reviver
            cluster.loop.add_callback(reviver.start)
            yield client


async def _revive(cluster: distributed.SpecCluster) -> None:
    """A nanny restarts its worker, but gives up if that dies again as it starts. The batch would wait for ever."""
    if closed := [name for name, nanny in cluster.workers.items() if nanny.status.name in ("closed", "failed")]:
        for name in closed:
            del cluster.workers[name]
        with suppress(Exception):  # it is tried again
            await cluster


@contextmanager
def existing_cluster(scheduler: str) -> Iterator[distributed.Client]:
    """By its address or its scheduler file. TLS keys come from Dask's own configuration."""
    is_file = scheduler.lower().endswith(".json")
    if is_file and not Path(scheduler).is_file():
        raise InputError(f"{scheduler}: no such scheduler file")
    try:
        client = distributed.Client(scheduler_file=scheduler) if is_file else distributed.Client(scheduler)
    except (ValueError, TypeError) as error:
        raise InputError(f"cannot use the scheduler {scheduler}: {error}") from error
    except (OSError, RuntimeError) as error:
        raise Error(f"cannot reach the scheduler {scheduler}: {error}") from error
    with client:
        yield client


@contextmanager
def slurm_cluster(jobs: int, threads: int | None, *, on_gpus: bool) -> Iterator[distributed.Client]:
    """One worker a SLURM job. The queue, account, time and network are those of `jobqueue.slurm` in Dask's config."""
    from dask_jobqueue.slurm import SLURMCluster

    def configured(key: str) -> Any:
        return dask.config.get(f"jobqueue.slurm.{key}", None)

    if not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on the PATH")
    keys_folder = os.path.expandvars(Path(configured("shared-temp-directory") or "~").expanduser())
    if shlex.quote(keys_folder) != keys_folder:  # dask-jobqueue writes it into a shell script as it stands
        raise InputError(f"set jobqueue.slurm.shared-temp-directory to a folder with a plain name, not {keys_folder}")
    with ExitStack() as stack:
        cluster = SLURMCluster(
            cores=1,
            processes=1,
            job_cpu=threads or _SLURM_THREADS,
            memory=configured("memory") or f"{2 * _WORKER_BYTES}B",
            walltime=_SLURM_WALLTIME if configured("walltime") in (None, _JOBQUEUE_WALLTIME) else None,
            python=configured("python") or shlex.quote(sys.executable),
            job_extra_directives=[*(configured("job-extra-directives") or []), *["--gres=gpu:1"] * on_gpus],
            worker_extra_args=[
                *(configured("worker-extra-args") or []),
                *("--no-dashboard", "--dashboard-address", f"{_LOOPBACK}:0"),
            ],
            security=True,
            shared_temp_directory=keys_folder,  # its files there are for this user alone, and go when we exit
            scheduler_cls=_Scheduler,
            scheduler_options={**(configured("scheduler-options") or {}), "dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster).adapt(minimum_jobs=jobs, maximum_jobs=jobs)  # replaces the jobs that die
        yield stack.enter_context(distributed.Client(cluster))
