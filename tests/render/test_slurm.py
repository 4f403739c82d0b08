"""What is asked of SLURM, as the script that dask-jobqueue would submit."""

from contextlib import suppress
from importlib import import_module

import pytest

slurm = pytest.importorskip("dask_jobqueue.slurm")
dask = pytest.importorskip("dask")
pytest.importorskip("cryptography")
clusters = import_module("nitlift.render.farm.clusters")


@pytest.mark.parametrize(("config", "limit"), [({}, "12:00:00"), ({"jobqueue.slurm.walltime": "02:00:00"}, "02:00:00")])
def test_a_worker_has_time_for_a_features_join(config, limit, monkeypatch):
    scripts = []

    def write_script(walltime, cores, memory, **_):
        scripts.append(slurm.SLURMJob(walltime=walltime, cores=cores, memory=memory).job_script())
        raise InterruptedError  # before any scheduler listens

    monkeypatch.setattr(slurm, "SLURMCluster", write_script)
    monkeypatch.setattr(clusters.shutil, "which", lambda name: name)
    with dask.config.set(config), suppress(InterruptedError), clusters.slurm_cluster(1, None, on_gpus=False):
        pass
    assert f"#SBATCH -t {limit}\n" in scripts[0]
