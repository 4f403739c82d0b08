"""What uses the GPU, and what happens when it is absent, broken or full. These need the emulator, to break it."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from nitlift.errors import InputError
from nitlift.kernels.cuda import runtime
from nitlift.kernels.cuda.derived import derived
from nitlift.kernels.cuda.device import kernel_device, select_device
from nitlift.models.architectures.lsn.cpu_runner import LsnModel
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from tests.support import random_lsn, scenery

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the emulator is for machines without a GPU")

CODES = scenery(36, 52)


def test_without_a_gpu_auto_is_the_cpu_and_cuda_says_why(caplog):
    assert Converter(Settings(model="bt2408")).device == "cpu"
    assert not caplog.records
    with pytest.raises(InputError, match=r"PyTorch .* (finds no GPU|was built without CUDA)"):
        Converter(Settings(model="bt2408", device="cuda"))


def test_without_cupy_only_the_trainer_takes_the_gpu(emulator, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    assert select_device("auto") == select_device("cuda") == "cuda"
    assert kernel_device("auto") == kernel_device("auto") == "cpu"
    advice = 'pip install "cupy-cuda12x[ctk]"'
    assert caplog.messages == [f"nitlift: using the CPU, not the GPU: CuPy is not installed: {advice}"]
    with pytest.raises(InputError, match="CuPy is not installed"):
        kernel_device("cuda")


@pytest.mark.parametrize(
    ("kernel", "quality", "named"),
    [
        ("each_pixel", "full", "pq_decode"),
        ("deband", "full", "debanding"),
        ("apply_lut", "draft", "LUTs"),
        ("mid", "draft", "LSN's mid branch"),
        ("convolve", "full", "LSN's blocks"),
        ("add_term", "full", "LSN's blocks"),
        ("project", "full", "LSN's attention"),
    ],
)
def test_start_up_finds_each_kernel_that_misses_a_block(emulator, monkeypatch, caplog, kernel, quality, named):
    compiled = runtime._compiled

    def faulty(source, name):
        def run(blocks, *rest):
            compiled(source, name)((max(1, blocks[0] - (name == kernel)), *blocks[1:]), *rest)

        return run

    faulty.cache_clear = compiled.cache_clear
    monkeypatch.setattr(runtime, "_compiled", faulty)
    converter = Converter(Settings(quality=quality), LsnModel(random_lsn(), mid_is_draft=True))
    assert converter.device == "cpu"
    assert f"using the CPU, not the GPU: the kernel for {named} differs" in caplog.text
    assert converter.render(CODES, converter.look_of_still(CODES)).isfinite().all()


def test_a_function_with_no_right_kernel_runs_as_it_is(emulator, caplog):
    def sorts(picture):
        return picture.sort(0).values

    def looks_at_the_width(picture):
        return picture * picture.shape[-1]

    kernel_device("cuda")
    for function in (sorts, looks_at_the_width):
        assert_close(derived(function)(CODES.to("cuda")).cpu(), function(CODES))
    assert "sort is not a known function" in caplog.messages[0] and "differs" in caplog.messages[1]


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("CUDA_ERROR_OUT_OF_MEMORY"),
        MemoryError(),
    ],
)
def test_a_frame_that_the_gpu_cannot_hold_is_left_to_the_cpu(emulator, caplog, error):
    on_gpu, on_cpu = (Converter(Settings(model="bt2446a", device=device)) for device in ("cuda", "cpu"))
    emulator.memory.largest_bytes, emulator.memory.error = 1000, error
    assert torch.equal(*(each.render(CODES, each.look_of_still(CODES)) for each in (on_gpu, on_cpu)))
    assert "ran out of memory" in caplog.text


def test_another_fault_of_the_gpu_is_not_taken_for_that(emulator):
    on_gpu = Converter(Settings(model="bt2446a", device="cuda"))
    emulator.memory.largest_bytes, emulator.memory.error = 1000, RuntimeError("an illegal memory access")
    with pytest.raises(RuntimeError, match="illegal"):
        on_gpu.render(CODES, on_gpu.look_of_still(CODES))


@pytest.mark.parametrize(
    ("node", "values"),
    [
        ("sdrtohdr", {"quality": "draft", "input_space": "linear"}),
        ("sdrtohdr", {"quality": "draft", "setup": "resolve-ootf"}),
        ("hdrtosdr", {}),
        ("colourtransform", {"from_space": "ACEScg", "to_space": "ACEScct"}),
        ("overlay", {}),
        ("readout", {}),
    ],
)
def test_a_node_sends_its_frame_to_the_gpu_once(emulator, caplog, node, values):
    from nitlift.nodes import Clip, Request, find_node

    declared, source = find_node(f"org.nitlift.{node}"), scenery(90, 160)
    clip = Clip(("clip",), lambda number: source)
    on_gpu, on_cpu = (
        declared.render(Request(declared.values(device=device, **values), source, frames=range(1), clip=clip))
        for device in ("auto", "cpu")
    )
    assert emulator.memory.moves.count(("cuda", source.shape)) == 1 and on_gpu.is_cpu
    assert not caplog.records
    assert ((on_gpu - on_cpu).abs() > 1e-4).float().mean() < 2e-3  # thresholds, and the readout's last digits


def test_doctor_says_what_it_found(emulator, monkeypatch):
    from nitlift.install import doctor

    monkeypatch.setitem(sys.modules, "cupy", None)
    finding = doctor._gpu_finding()
    assert "CuPy is not installed" in finding.text and finding.fix


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_gpu_s_tests_and_benchmark_import_no_library_of_files_or_of_cpu_kernels():
    absent = "av", "OpenImageIO", "PyOpenColorIO", "platformdirs", "msgspec"
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}));"
        "import nitlift.bench.measurements, nitlift.bench.suites.gpu_suite, nitlift.cli.commands.bench_command;"
        "import tests.gpu.conftest, tests.gpu.test_frames, tests.gpu.test_instruments, tests.gpu.test_kernels;"
        "assert 'libkernels' not in open('/proc/self/maps').read()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert not done.returncode, done.stderr
