"""From the plug-in's requests and its shared memory to the nodes."""

import mmap
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from nitlift.errors import Error, InputError
from nitlift.heap import keep_freed_memory, release_freed_memory
from nitlift.nodes import (
    Clip,
    File,
    Integer,
    MissingFrame,
    Node,
    Number,
    Parameter,
    Picture,
    Request,
    Stamp,
    Toggle,
    Values,
    find_node,
)
from nitlift.nodes.cache import DEFAULT_BUDGET_BYTES, Cache
from nitlift.nodes.node import InputClip
from nitlift.pipeline.repair import repair

if TYPE_CHECKING:
    from nitlift.ofx_bridge.worker import RenderCall


_Fetched = Callable[[], str]


@contextmanager
def _turn(computing: threading.Lock, job: "RenderCall") -> Iterator[_Fetched]:
    """Holds the lock. It gives the only way to wait for the host's frames, during which another render may run."""

    def fetched() -> str:
        computing.release()
        try:
            return job.fetched()
        finally:
            computing.acquire()

    with computing:
        yield fetched


class NodeRunner:
    """One render computes at a time, on every core. While it waits for the host, another instance's may."""

    def __init__(self, memory: int, resources: Path) -> None:
        self._memory, self._resources = memory, resources
        self._regions: dict[int, mmap.mmap] = {}
        self._cache = Cache(_budget_bytes())
        self._computing, self._threads = threading.Lock(), torch.get_num_threads()
        self._instances: dict[str, threading.Lock] = {}
        keep_freed_memory()

    def forget(self, instance: str, *, destroyed: bool) -> None:
        if destroyed:
            self._instances.pop(instance, None)
        self._cache.forget(instance)

    def rest(self) -> None:
        """Gives back the memory that was kept for the next frame, above all the GPU's: the host needs it."""
        with self._computing:
            torch.cuda.empty_cache()
            release_freed_memory()

    def run(self, job: "RenderCall") -> str:
        node = find_node(job.fields["node"])
        values = _values(node, job.fields)
        if job.kind == "stamp":
            stamps = {parameter.name: parameter for parameter in node.parameters if isinstance(parameter, Stamp)}
            return stamps[job.fields["name"]].write(values)
        instance = self._instances.setdefault(job.fields["instance"], threading.Lock())
        with instance, _turn(self._computing, job) as fetched, torch.no_grad():
            if job.claim():
                self._render(node, values, job, fetched)
        return ""

    def _render(self, node: Node, values: Values, job: "RenderCall", fetched: _Fetched) -> None:
        fields = job.fields
        torch.set_num_threads(self._threads)  # the last render on this thread may have ended among its samples
        source = self._picture(fields["image.Source"])
        images = {extra.name: fields.get(f"image.{extra.name}") for extra in node.inputs}
        request = Request(
            values,
            self._finite(fields["image.Source"]),
            source.alpha,
            {name: self._input(job, fetched, name, image) for name, image in images.items() if image},
            int(fields["frame"]),
            range(int(fields["first"]), int(fields["last"]) + 1) if "first" in fields else None,
            self._clip(job, fetched) if "clip" in fields else None,
            draft=fields["draft"] == "1",
            scale=(float(fields["scale_x"]), float(fields["scale_y"])),
            holds_floats=fields["floats"] == "1",
            output=source.colour,
            cache=self._cache,
            resources=self._resources,
        )
        result = node.render(request)
        if not isinstance(result, Tensor) or result.shape != source.colour.shape:
            raise Error(f"{node.label} must return a tensor of the shape {tuple(source.colour.shape)}")
        source.colour.copy_(result)  # the plug-in reads it from where it put the source

    def _clip(self, job: "RenderCall", fetched: _Fetched) -> Clip:
        slots = int(job.fields.get("slots", 1))

        def read(number: int) -> Tensor:
            job.fetch(number)
            if not (image := fetched()):
                raise MissingFrame(number)
            return self._finite(image)

        def samples(numbers: Sequence[int], step: int) -> Iterator[Tensor | None]:
            unasked = enumerate(numbers)
            torch.set_num_threads(1)  # a sample is too small to share out, and the host needs the other cores now
            for taken in range(len(numbers)):
                for place, number in islice(unasked, 1 if taken else slots):
                    job.fetch(number, step=step, slot=place % slots)
                image = fetched()
                yield self._finite(image) if image else None
            torch.set_num_threads(self._threads)

        view = job.fields["clip"]
        shared_key = ("any instance", view) if job.fields["generation"] == "0" else None
        return Clip((job.fields["instance"], view), read, shared_key, samples)

    def _input(self, job: "RenderCall", fetched: _Fetched, name: str, image: str) -> Picture:
        def read(number: int) -> Picture | None:
            job.fetch(number, name)
            other = fetched()
            return self._picture(other) if other else None

        # The plug-in sends a generation only if the host has other frames.
        picture, generation = self._picture(image), job.fields.get("generation")
        return (
            replace(picture, clip=InputClip((job.fields["instance"], name, generation), read))
            if generation
            else picture
        )

    def _finite(self, image: str) -> Tensor:
        """The plug-in has looked for bad values while it had the pixels in its cache."""
        colour = self._picture(image).colour
        return colour if image.endswith(",1") else repair(colour)[0]

    def _picture(self, image: str) -> Picture:
        """Float32 planes, top row first."""
        offset, size, planes, height, width, _ = map(int, image.split(","))
        if offset not in self._regions:
            self._regions[offset] = mmap.mmap(self._memory, size, offset=offset)
        floats = torch.frombuffer(self._regions[offset], dtype=torch.float32, count=planes * height * width)
        pixels = floats.view(planes, height, width)
        return Picture(pixels[:3], pixels[3] if planes == 4 else None)


def _values(node: Node, fields: dict[str, str]) -> Values:
    """A parameter that is newer than the manifest has its default."""
    sent = ((parameter, fields.get(f"value.{parameter.name}")) for parameter in node.parameters)
    return node.values(**{parameter.name: _value(parameter, text) for parameter, text in sent if text is not None})


def _value(parameter: Parameter, text: str) -> Any:
    match parameter:
        case Number(limits=(low, high)):
            number = min(max(float(text), low), high)  # an animation curve can overshoot
            return int(number) if isinstance(parameter, Integer) else float(number)
        case Toggle():
            return text != "0"
        case File():
            return os.path.expanduser(text.strip().strip('"'))  # noqa: PTH111 - Path("") is "."
    return text


def _budget_bytes() -> int:
    text = os.environ.get("NITLIFT_CACHE_MB", "").strip()
    if text and not text.isdecimal():
        raise InputError(f"NITLIFT_CACHE_MB must be a whole number of megabytes, not {text!r}")
    return int(text) << 20 if text else DEFAULT_BUDGET_BYTES
