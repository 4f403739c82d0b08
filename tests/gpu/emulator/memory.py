"""Makes torch act as if it had a GPU. Tensors on it are CPU tensors with marked storage, and obey a GPU's rules."""

from contextlib import nullcontext

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_UNFILLED = ("empty", "empty_like", "new_empty")
_MAY_MIX = ("copy_", "__set__", "_has_compatible_shallow_copy_type")
_DEVICES = ("cpu", "cuda")


def _on_gpu(tensor):
    return not tensor.is_mkldnn and hasattr(tensor.untyped_storage(), "on_gpu")


def _names_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value in _DEVICES)


class Memory(TorchFunctionMode):
    largest_bytes = float("inf")
    """A larger tensor raises `error`."""
    is_capturing = False
    error = torch.OutOfMemoryError("CUDA out of memory")

    def __init__(self):
        super().__init__()
        self.moves = []
        """The direction and shape of each copy between the devices."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if any(not issubclass(kind, Tensor) for kind in types) or name in ("_parse_to", "device"):
            return function(*arguments, **options)
        operands = arguments[0] if name == "__deepcopy__" else (arguments, options)  # not all that was copied so far
        tensors = [leaf for leaf in tree_leaves(operands) if isinstance(leaf, Tensor)]
        on_gpu = any(map(_on_gpu, tensors))
        if name == "__get__" and on_gpu:
            answers = {"is_cpu": False, "is_cuda": True, "device": torch.device("cuda")}
            if (attribute := getattr(function.__self__, "__name__", "")) in answers:
                return answers[attribute]
        if name in ("to", "cpu"):
            return self._to(*arguments, *(["cpu"] * (name == "cpu")), **options)
        if name == "record_stream":
            return None
        if name in ("numpy", "__array__") and on_gpu:
            raise TypeError("a tensor on the GPU is no NumPy array")
        strays = [tensor for tensor in tensors if on_gpu and tensor.ndim and not _on_gpu(tensor)]
        if name == "copy_" and strays:
            self.moves.append(("cuda" if _on_gpu(arguments[0]) else "cpu", tuple(arguments[0].shape)))
        if name in ("__getitem__", "__setitem__") and _on_gpu(arguments[0]):  # indices may be on the CPU
            strays = [tensor for tensor in strays if tensor.is_floating_point()]
        if strays and name not in _MAY_MIX:
            raise RuntimeError(f"{name} was given tensors on the GPU and on the CPU")
        options.pop("pin_memory", None)
        if options.get("device") is not None:
            on_gpu = torch.device(options["device"]).type == "cuda"
            options["device"] = "cpu" if on_gpu else options["device"]
        if self.is_capturing and on_gpu and name in ("tensor", "as_tensor", "new_tensor"):
            raise RuntimeError("a CUDA graph cannot copy from the CPU")
        result = function(*arguments, **options)
        if on_gpu and name not in _MAY_MIX:
            for tensor in tree_leaves(result):
                if isinstance(tensor, Tensor):
                    self._claim(tensor.fill_(torch.nan) if name in _UNFILLED and tensor.is_floating_point() else tensor)
        return result

    def _to(self, tensor, *arguments, non_blocking=False, **options):
        device = dtype = None
        for value in (*arguments, *options.values()):
            if isinstance(value, Tensor):
                device, dtype = _DEVICES[_on_gpu(value)], value.dtype
            device = torch.device(value).type if _names_device(value) else device
            dtype = value if isinstance(value, torch.dtype) else dtype
        here = _DEVICES[_on_gpu(tensor)]
        moved = tensor.to(dtype or tensor.dtype, copy=device not in (None, here))
        if device not in (None, here):
            self.moves.append((device, tuple(tensor.shape)))
        return self._claim(moved) if (device or here) == "cuda" else moved

    def _claim(self, tensor):
        if tensor.untyped_storage().nbytes() > self.largest_bytes:
            raise type(self.error)(*self.error.args)
        tensor.untyped_storage().on_gpu = True
        return tensor


class _Stream(torch.Stream):
    """All work is done at once, so there is nothing to wait for."""

    def wait_stream(self, other):
        pass

    def synchronize(self):
        pass

    def __cuda_stream__(self):
        return 0, 0


TORCH_CUDA = {
    "is_available": lambda: True,
    "get_device_capability": lambda: (9, 0),
    "get_device_name": lambda: "Emulator",
    "synchronize": lambda: None,
    "Stream": _Stream,
    "current_stream": _Stream,
    "stream": nullcontext,
}
