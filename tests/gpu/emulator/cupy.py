"""Stands in for CuPy. A kernel must compile with NVRTC, and then runs as host C++."""

import ctypes
import hashlib
import os
import re
import subprocess
from contextlib import nullcontext
from functools import cache
from importlib.metadata import files
from pathlib import Path
from types import SimpleNamespace

import numpy as np

CUPY_OPTIONS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")  # those of its compiler.py
_HERE = Path(__file__).parent
_FAULTS = {1: "the arguments are not the kernel's", 2: "no GPU takes this grid", 3: "threads part ways at a barrier"}


@cache
def _nvrtc():
    paths = sorted(
        file.locate() for file in files("nvidia-cuda-nvrtc") if ".so" in file.name and "alt" not in file.name
    )
    return [ctypes.CDLL(str(path)) for path in paths][-1]  # its builtins first, which it opens by name


def compile_with_nvrtc(source, architecture="sm_90", *options):
    """To machine code. Returns the log."""
    nvrtc, program, size = _nvrtc(), ctypes.c_void_p(), ctypes.c_size_t()
    options = [option.encode() for option in (*CUPY_OPTIONS, f"-arch={architecture}", *options)]
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    failed = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    if failed:
        raise RuntimeError(log.value.decode())
    return log.value.decode()


class Cupy:
    """`folder` keeps what has been compiled, and may be shared between processes."""

    cuda = SimpleNamespace(Stream=SimpleNamespace(from_external=lambda stream: nullcontext(stream.__cuda_stream__())))
    host_options = ("-O1",)

    def __init__(self, folder):
        self._folder, self.launched = folder, []
        self._scheduler = self._built((_HERE / "scheduler.cpp").read_text(), "-O3")

    def RawKernel(self, source, name):
        entries = re.findall(r"__global__ void (?:__launch_bounds__\(.*\)\s+)?(\w+)", source)
        launcher = "".join(f'extern "C" {{ auto launch_{entry} = Launcher<{entry}>::launch; }}\n' for entry in entries)
        text = (_HERE / "cuda.h").read_text() + source + launcher
        library = self._built(text, *self.host_options, "-fno-strict-aliasing", cuda_source=source)
        address = ctypes.c_void_p.in_dll(library, f"launch_{name}").value
        launch = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p, *[ctypes.c_uint] * 3)(address)

        def kernel(blocks, threads, arguments):
            values = [np.array(argument) for argument in arguments]
            addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            kinds = "".join({"uint64": "u", "int32": "i", "float32": "f"}[value.dtype.name] for value in values)
            fault = launch(kinds.encode(), addresses, *(*blocks, 1)[:2], *threads)
            assert not fault, f"{name}: {_FAULTS[fault]}"
            self.launched.append(name)

        return kernel

    def _built(self, text, *options, cuda_source=None):
        path = self._folder / f"{hashlib.sha256((text + str(options)).encode()).hexdigest()[:24]}.so"
        if not path.exists():
            if cuda_source:
                compile_with_nvrtc(cuda_source)
            scratch = path.with_suffix(f".{os.getpid()}")
            command = ["g++", "-std=c++17", "-shared", "-fPIC", "-pipe", *options, "-o", scratch, "-x", "c++", "-"]
            built = subprocess.run(command, input=text, text=True, capture_output=True)
            assert not built.returncode, built.stderr
            scratch.replace(path)
        return ctypes.CDLL(str(path), ctypes.RTLD_LOCAL if cuda_source else ctypes.RTLD_GLOBAL)
