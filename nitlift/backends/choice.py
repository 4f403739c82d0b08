"""Choosing a back end."""

from nitlift.backends.cpu import CpuBackend
from nitlift.backends.cuda import CudaBackend
from nitlift.backends.reference import Backend, Treatment
from nitlift.kernels.cuda.checks import probe
from nitlift.kernels.cuda.device import kernel_device
from nitlift.models.model import Model
from nitlift.steps.finish import Terms


def backends_for(full: Model, device: str, terms: Terms | None, *, draft: bool) -> tuple[CpuBackend, Backend]:
    """The CPU's, and the one to use. A GPU must first render a small frame."""
    cpu = CpuBackend(full.draft() if draft else full)
    started: list[Backend] = []

    def start_gpu() -> None:
        gpu, codes = CudaBackend(full, draft=draft, fallback=cpu), probe(3, 8, 8)
        gpu.render(codes, Treatment(gpu.analyse(codes, debands=False), True, terms)).cpu()
        started.append(gpu)

    return cpu, started[0] if kernel_device(device, start_gpu) == "cuda" else cpu
