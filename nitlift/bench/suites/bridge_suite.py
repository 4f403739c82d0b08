"""Playing and scrubbing through the OpenFX plug-in, with float RGBA frames and the default settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
from torch import Tensor

from nitlift.bench.row import Row
from nitlift.colour.transfer import pq_encode
from nitlift.demo.scene import pan_across_scene
from nitlift.errors import Error
from nitlift.install.installer import plan_for
from nitlift.install.places import Bundle, Place
from nitlift.nodes import Clip, Request
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.ofx_bridge.host.session import Host
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import REACH_FRAMES, Timeline

_LOOP_FRAMES = 12  # at 1080p, several times what a CPU's cache holds
_JUMP_FRAMES = 3 * REACH_FRAMES
_JUMPS = 7
_PLAYED_FRAMES = 6
_TOLERANCE = 1e-4


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    """The baseline is the same node in this process, from planes to planes, so interleaving counts as the bridge's.

    The clip is one shot, the worst case for a jump. The host has its frames in memory, so it decodes nothing.
    """
    pan = list(pan_across_scene(width, height, _LOOP_FRAMES // 2))
    loop = pan + pan[::-1]
    frames = range((_JUMPS + 1) * _JUMP_FRAMES)

    def samples(numbers: Sequence[int], step: int) -> Iterator[Tensor]:
        return (loop[number % _LOOP_FRAMES][:, ::step, ::step].contiguous() for number in numbers)

    clip = Clip(("bench",), lambda number: loop[number % _LOOP_FRAMES], sampler=samples)
    values = SDR_TO_HDR.values(checkpoint=str(checkpoint), device="cpu")
    request = Request(values, loop[0], frames=frames, clip=clip, output=torch.empty_like(loop[0]))

    def seconds_here(number: int) -> float:
        start = perf_counter()
        SDR_TO_HDR.render(replace(request, source=clip.read(number), frame=number))
        return perf_counter() - start

    here, hosted, jumps = [], [], []
    with TemporaryDirectory(prefix="nitlift-") as folder, Host(_installed_in(Path(folder))) as host:
        instance = host.create(SDR_TO_HDR.id, checkpoint=checkpoint, device=1)  # the CPU
        planes = torch.stack([torch.cat([codes, torch.ones_like(codes[:1])]) for codes in loop])
        interleaved = planes.permute(0, 2, 3, 1).contiguous().numpy()
        host.connect(instance, interleaved, premultiplied=True, loops=len(frames) // _LOOP_FRAMES)
        if not host.render(instance).ok:
            raise Error(" ".join(host.messages))
        for first in frames[_JUMP_FRAMES::_JUMP_FRAMES]:  # in turn, so that a busy machine slows both alike
            played = range(first, first + 1 + _PLAYED_FRAMES)
            here += [seconds_here(number) for number in played][1:]
            after_jump, *later = host.render_all([(instance, number) for number in played])
            hosted += [result.seconds for result in later]
            jumps.append(after_jump.seconds)
    direct, playing, jumping = map(median, (here, hosted, jumps))
    yield Row("playback, in this process", direct, "s a frame", 1.0, "the time in this process")
    yield Row(
        "playback, through the OpenFX plug-in", playing, "s a frame", playing / direct, "the time in this process"
    )
    name = f"the first frame after a jump, {after_jump.fetches} others read"
    yield Row(name, jumping, "s", jumping / playing, "a later frame")

    converter = Converter(Settings(model=checkpoint, device="cpu"))
    look = Timeline.of(converter, CodeReader(frames, partial(map, clip.read))).look(first)
    converted = pq_encode(converter.render(clip.read(first), look)).permute(1, 2, 0).numpy()
    difference = float(abs(after_jump.pixels[..., :3] - converted).max())
    yield Row("its difference from convert's", difference, "of PQ code", difference / _TOLERANCE, "the tolerance")


def _installed_in(folder: Path) -> Path:
    bundle = Bundle(folder)
    for path, content in plan_for(Place("ofx", bundle, studio=True)).files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return bundle.binary
