"""These tests run on the GPU if there is one, and otherwise on an emulator of one."""

import os
import shutil
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from nitlift.kernels.cuda import checks, derived, device, graphs, runtime, transfers
from tests.gpu.emulator.cupy import Cupy
from tests.gpu.emulator.memory import TORCH_CUDA, Memory

HAS_GPU = torch.cuda.is_available()


def forget_the_gpu():
    runtime.started.clear()
    for cached in (device._start, checks.note, derived._checked_kernel, runtime._compiled, transfers._stream):
        cached.cache_clear()
    derived._agreed.clear()


@pytest.fixture(scope="session")
def cupy_stand_in(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the emulator needs Linux and g++")
    folder = tmp_path_factory.getbasetemp()
    return Cupy(folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder)


@pytest.fixture
def emulator(cupy_stand_in, monkeypatch):
    """Not yet started, so that a test can break it first."""
    monkeypatch.setitem(sys.modules, "cupy", cupy_stand_in)
    for name, stand_in in TORCH_CUDA.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)

    def captured(function, example):
        function(example)
        with mock.patch.object(memory, "is_capturing", True):
            function(example)
        return function

    monkeypatch.setattr(graphs, "captured", captured)
    cupy_stand_in.launched.clear()
    forget_the_gpu()
    with Memory() as memory:
        yield SimpleNamespace(cupy=cupy_stand_in, memory=memory)
    forget_the_gpu()


@pytest.fixture
def gpu(request, caplog):
    """Started. A kernel that is set aside for its definition would pass any test, so a note is a failure."""
    if not HAS_GPU:
        request.getfixturevalue("emulator")
    device.kernel_device("cuda")
    yield
    assert not caplog.get_records("call")
