"""A stand-in for a picture of one pixel. A torch definition that is given one writes its arithmetic into a Program."""

from collections.abc import Callable
from functools import partial, partialmethod, reduce
from typing import Any

import torch
from torch import Tensor

from nitlift.kernels.tracing.program import Program

_ALIASES = {"clamp_min": "maximum", "clamp_max": "minimum", "truediv": "div"}
_REDUCTIONS = {"amax": "maximum", "amin": "minimum", "sum": "add"}
_MOVES = {
    *("getitem", "cat", "stack", "chunk", "split", "unbind", "expand", "expand_as", "clone", "contiguous"),
    *("flatten", "unflatten", "reshape", "view", "view_as", "squeeze", "unsqueeze", "movedim"),
}


class Symbol:
    """`numbers` has the shape of the picture, and holds for each element the number of a value in the program."""

    is_cpu = is_cuda = requires_grad = False  # so that a dispatcher gives it to the definition
    dtype, device = torch.float32, torch.device("cpu")
    __array_ufunc__ = None  # a NumPy scalar on the left leaves the operation to us

    def __init__(self, program: Program, numbers: Tensor) -> None:
        self.program, self.numbers, self.shape, self.ndim = program, numbers, numbers.shape, numbers.ndim

    @classmethod
    def input(cls, program: Program, shape: tuple[int, ...], source: str = "in") -> "Symbol":
        numbers = [program.input(source) for _ in range(torch.Size(shape).numel())]
        return cls(program, torch.tensor(numbers).view(shape))

    def values(self) -> list[int]:
        return self.numbers.flatten().tolist()

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        return self._method("getitem", index)

    def __bool__(self) -> bool:
        raise NotImplementedError("a branch on a pixel's value")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._method, name)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: tuple[Any, ...] = (), options: Any = None) -> Any:
        among = arguments[0] if isinstance(arguments[0], list | tuple) else arguments
        symbol = next(argument for argument in among if isinstance(argument, Symbol))
        name = function.__name__
        return symbol._apply(name.strip("_") if name.startswith("__") else name, *arguments, **(options or {}))

    def _method(self, name: str, *arguments: Any, **options: Any) -> Any:
        return self._apply(name, self, *arguments, **options)

    def _reflected(self, name: str, other: Any) -> Any:
        return self._apply(name, other, self)

    def _apply(self, name: str, first: Any, *rest: Any, **options: Any) -> Any:
        if name in _MOVES:
            return self._moved(name, first, *rest, **options)
        if name.endswith("_"):
            first.numbers.copy_(self._apply(name[:-1], first, *rest, **options).numbers)
            return first
        if name in _REDUCTIONS:
            axis = options.get("dim", rest[0] if rest else None)
            total = reduce(partial(self._apply, _REDUCTIONS[name]), first.unbind(axis))
            return total.unsqueeze(axis) if options.get("keepdim", rest[1:2] == (True,)) else total
        match name, rest:
            case "pow", (2,):  # the intrinsic takes no negative base
                return first.square()
            case "matmul", (picture,):
                return self._apply("mul", first[..., None], picture.unsqueeze(-3)).sum(-2)
            case "take", (index,):
                return self._each(self.program.lookup(first), index)
            case "zeros_like" | "ones_like", ():
                return Symbol(self.program, self._numbers_of(getattr(torch, name)(first.numbers)))
            case "new_tensor", (data,):
                return torch.tensor(data, dtype=self.dtype)
        name = _ALIASES.get(name, name)
        if name not in self.program.expressions or options:
            raise NotImplementedError(f"torch's {name} is not a known function of the pixel")
        return self._each(name, first, *rest)

    def _each(self, operation: str, *operands: Any) -> "Symbol":
        numbers = torch.stack(torch.broadcast_tensors(*map(self._numbers_of, operands)), dim=-1)  # type: ignore[no-untyped-call]
        results = [self.program.value(operation, *row) for row in numbers.view(-1, len(operands)).tolist()]
        return Symbol(self.program, torch.tensor(results).view(numbers.shape[:-1]))

    def _numbers_of(self, operand: Any) -> Tensor:
        if isinstance(operand, Symbol):
            return operand.numbers
        constants = torch.as_tensor(operand, dtype=torch.float64)
        return torch.tensor([self.program.constant(x) for x in constants.flatten().tolist()]).view(constants.shape)

    def _moved(self, name: str, first: Any, *rest: Any, **options: Any) -> Any:
        """Torch does to the numbers what it would have done to the pixels."""
        rest = tuple(argument.numbers if isinstance(argument, Symbol) else argument for argument in rest)
        if name in ("cat", "stack"):
            moved = getattr(torch, name)([self._numbers_of(part) for part in first], *rest, **options)
        else:
            moved = getattr(first.numbers, "__getitem__" if name == "getitem" else name)(*rest, **options)
        wrap = partial(Symbol, self.program)
        return tuple(map(wrap, moved)) if isinstance(moved, tuple) else wrap(moved)

    def through_curve(self, definition: Callable[..., Any], *arguments: float) -> Any:
        """What a transfer function does with a symbol."""
        name = " ".join(map(str, (definition.__name__, *arguments)))
        return self._each(name, self) if name in self.program.expressions else definition(self, *arguments)

    def through_ocio(self, processor: Any) -> "Symbol":
        """What `nitlift.colour.ocio.on_tensors` does with a symbol."""
        from nitlift.kernels.cuda.ocio_shader import add_shader  # the rest runs without OpenColorIO

        colour = self.program.value(add_shader(self.program, processor), *self.values(), type="hlsl::float4")
        channels = [self.program.value(f"{{0}}[{channel}]", colour) for channel in range(3)]
        return Symbol(self.program, torch.tensor(channels).view(self.shape))


for _name in "add sub mul truediv pow matmul and or lt le gt ge neg abs invert".split():  # noqa: SIM905
    setattr(Symbol, f"__{_name}__", partialmethod(Symbol._method, _name))
    setattr(Symbol, f"__r{_name}__", partialmethod(Symbol._reflected, _name))
