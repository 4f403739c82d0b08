"""Driving the host program: create nodes, connect pictures, render."""

import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nitlift.errors import Error
from nitlift.ofx_bridge.binaries import host_program
from nitlift.ofx_bridge.host.quirks import PLAIN, Quirks
from nitlift.ofx_bridge.records import decode, encode

_DEPTHS = {"float32": "Float", "float16": "Half", "uint16": "Short", "uint8": "Byte"}
_COMPONENTS = {4: "RGBA", 3: "RGB", 1: "Alpha"}
_DTYPES = {f"OfxBitDepth{name}": dtype for dtype, name in _DEPTHS.items()}
_CHANNELS = {f"OfxImageComponent{name}": channels for channels, name in _COMPONENTS.items()}


@dataclass(frozen=True)
class Rendered:
    pixels: NDArray[Any]
    """(height, width, components), top row first."""
    ok: bool
    seconds: float
    fetches: int
    """Of other frames."""
    declared: int
    """How many other frames the plug-in said that it needs."""


class Host:
    """One host process with one bundle loaded. Whatever would harm the host that it plays raises `Error`."""

    def __init__(
        self,
        binary: Path,
        quirks: Quirks = PLAIN,
        environment: Mapping[str, str] | None = None,
        program: Path | None = None,
    ) -> None:
        self.messages: list[str] = []
        self.log: list[str] = []
        self._names = map(str, count())
        self._folder = TemporaryDirectory(prefix="nitlift-")
        self._file = Path(self._folder.name, "pixels")
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program or host_program()], stdin=pipe, stdout=pipe, env=environment)
        try:
            self.nodes = _listed(self._ask("open", binary=binary, **asdict(quirks)), "node")
        except Error:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> int:
        """Unloads the plug-in, and returns the host's exit code."""
        with suppress(ValueError):  # closed before
            self.process.communicate()
        self._folder.cleanup()
        return self.process.wait()

    def describe(self, node: str, context: str = "General") -> dict[str, list[str]]:
        """Each property's values, by OWNER/PROPERTY. The owner is a clip, a parameter, or nothing for the node."""
        reply = self._ask("describe", node=node, context=f"OfxImageEffectContext{context}")
        return {key: _listed(reply, key) for key in reply if "/" in key and "." not in key}

    def create(self, node: str, context: str = "General", **values: Any) -> str:
        """With values as a project saved them: a choice's position, and for keyframes a mapping from their times."""
        instance = next(self._names)
        self._ask("create", instance=instance, node=node, context=f"OfxImageEffectContext{context}", **_fields(values))
        return instance

    def edit(self, instance: str, **values: Any) -> dict[str, str]:
        """As a user does. Returns what a project would save, and the `standing_message`."""
        reply = self._ask("edit", instance=instance, **_fields(values))
        return {key.removeprefix("value."): value for key, value in reply.items()}

    def connect(
        self,
        instance: str,
        frames: NDArray[Any] | str,
        clip: str = "Source",
        *,
        first: int = 0,
        claimed: range | None = None,
        origin: tuple[int, int] = (0, 0),
        premultiplied: bool = False,
        quietly: bool = False,
        thumbnail: bool = False,
        loops: int = 1,
    ) -> None:
        """`frames` is (count, height, width, components), or another instance. `claimed` is the range it reports."""
        if isinstance(frames, str):
            self._ask("connect", instance=instance, clip=clip, upstream=frames)
            return
        frames.tofile(self._file)
        claimed = claimed or range(first, first + loops * len(frames))
        layout = {
            **dict(zip(("count", "height", "width", "x", "y"), (*frames.shape[:3], *origin), strict=True)),
            "first": first,
            "low": claimed[0],
            "high": claimed[-1],
            "loops": loops,
            "premultiplied": premultiplied,
            "thumbnail": thumbnail,
            "depth": f"OfxBitDepth{_DEPTHS[frames.dtype.name]}",
            "components": f"OfxImageComponent{_COMPONENTS[frames.shape[3]]}",
        }
        self._ask("connect", instance=instance, clip=clip, file=self._file, quietly=quietly, **layout)

    def render(self, instance: str, time: float = 0, **how: Any) -> Rendered:
        return self.render_all([(instance, time)], **how)[0]

    def render_all(
        self,
        jobs: Sequence[tuple[str, float]],
        *,
        threads: int = 1,
        scale: tuple[float, float] = (1, 1),
        window: Sequence[int] = (),
        **how: float,
    ) -> list[Rendered]:
        """`how` may hold draft, interactive, abort_after_seconds and abort_after_fetches."""
        order: dict[str, object] = {f"window.{index}": edge for index, edge in enumerate(window)}
        for index, (instance, time) in enumerate(jobs):
            order |= {f"instance.{index}": instance, f"time.{index}": time}
        reply = self._ask(
            "render", file=self._file, threads=threads, scale_x=scale[0], scale_y=scale[1], **order, **how
        )
        keys = ("height", "width", "components", "depth", "status", "seconds", "fetches", "declared")
        rows = zip(*(_listed(reply, key) for key in keys), strict=True)
        results = []
        with self._file.open("rb") as file:
            for height, width, components, depth, status, seconds, *counts in rows:
                shape = int(height), int(width), _CHANNELS[components]
                pixels = np.fromfile(file, _DTYPES[depth], int(np.prod(shape))).reshape(shape)
                results.append(Rendered(pixels, status == "0", float(seconds), *map(int, counts)))
        return results

    def purge(self, instance: str) -> None:
        self._ask("purge", instance=instance)

    def destroy(self, instance: str) -> None:
        self._ask("destroy", instance=instance)

    def _ask(self, kind: str, **fields: object) -> dict[str, str]:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(encode(kind, fields))
        self.process.stdin.flush()
        if not (line := self.process.stdout.readline()):
            raise Error(f"the test host crashed, with exit code {self.process.wait()}")
        reply = decode(line).fields
        self.messages += _listed(reply, "message")
        self.log += _listed(reply, "log")
        if faults := _listed(reply, "fault"):
            raise Error("; ".join(dict.fromkeys(faults)))
        return reply


def _listed(reply: dict[str, str], kind: str) -> list[str]:
    return [reply[f"{kind}.{index}"] for index in range(int(reply.get(kind, 0)))]


def _fields(values: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in values.items():
        is_animated = isinstance(value, Mapping)
        fields |= (
            {f"key.{time}.{name}": key for time, key in value.items()} if is_animated else {f"value.{name}": value}
        )
    return fields
