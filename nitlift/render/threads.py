"""As many threads as the job has CPUs, which on a farm is seldom as many as the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SCHEDULER_GRANTS = ("SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC")  # and Grid Engine, PBS, LSF


def granted_cpus(root: Path = Path("/")) -> int:
    """The least that CPU affinity, a container's quota and the scheduler allow."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    stated = (int(value) for name in _SCHEDULER_GRANTS if (value := os.environ.get(name, "")).isdecimal())
    return max(1, min([usable, *stated, *_quotas(root)]))


def use_threads(count: int | None = None) -> None:
    """For this process. Without a count: PyTorch's own, which follows OMP_NUM_THREADS, held to the CPUs granted."""
    import OpenImageIO as oiio
    import torch

    count = min(count, os.cpu_count() or 1) if count else min(torch.get_num_threads(), granted_cpus())
    torch.set_num_threads(count)  # the kernels and the video codecs follow it
    for name in ("threads", "exr_threads"):
        oiio.attribute(name, count)


@contextmanager
def on_threads(count: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _quotas(root: Path) -> Iterator[int]:
    """Those of this process's control group and the groups above it, in either version of cgroups."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # absent, or "max"
                folder = root / "sys/fs/cgroup" / controllers / level
                quota, period = map(int, " ".join((folder / file).read_text() for file in files).split())
                if quota > 0:
                    yield math.ceil(quota / period)
