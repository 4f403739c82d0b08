"""What `nitlift degrade` does to each frame."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from nitlift.colour.hdr import HDR_SPACES, HdrSpace
from nitlift.colour.transfer import pq_encode
from nitlift.errors import InputError
from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest
from nitlift.media.frame import Frame, Note
from nitlift.media.frame_source import Source
from nitlift.media.hdr_light import ABSURD_NITS, MAX_ABSURD_SHARE, hdr_space_of
from nitlift.models.degradations import master_pq
from nitlift.pipeline.degrader import Degrader
from nitlift.pipeline.repair import repair
from nitlift.pipeline.surveyor import CodeReader
from nitlift.pipeline.timeline import Timeline
from nitlift.render.renderers.renderer import Renderer, Task
from nitlift.render.result import Result
from nitlift.render.sinks.sink import Sink
from nitlift.tonemap.tabulated import WORTHWHILE_PIXELS


def check_is_hdr(source: Source, numbers: range, note: Note) -> None:
    """A deep still without tags is taken for PQ, unless its light is absurd, as that of SDR's bright codes would be."""
    for number in sorted({numbers[0], numbers[len(numbers) // 2], numbers[-1]}):
        frame = source.frame(number)
        if hdr_space_of(frame, source.path(number)) is not HDR_SPACES["pq"] or not frame.readings.sdr:
            return
        if (frame.signal.amax(0) > pq_encode(torch.tensor(ABSURD_NITS))).float().mean() > MAX_ABSURD_SHARE:
            raise InputError(
                f"{source.path(number)} has no colour tags, and looks like SDR: as PQ it would pass "
                f"{ABSURD_NITS:.0f} nits; if it is HDR, name its space with --input-space"
            )
    note("stills without colour tags are read as PQ; if they are not, name their space with --input-space")


class DegradingRenderer(Renderer):
    def __init__(self, sink: Sink, result: Result, degrader: Degrader) -> None:
        super().__init__(sink, result)
        self._degrader, self._is_lossy = degrader, sink.is_lossy
        reader = CodeReader(sink.source.numbers, partial(_masters, sink.source))
        self._timeline = Timeline.of(degrader.converter, reader) if degrader.converter else None

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        views, space = self._views(frame), hdr_space_of(frame, self._source.path(frame.number))
        is_long = len(self._source.numbers) * views[0][0].numel() >= WORTHWHILE_PIXELS
        # A lossy codec changes the codes by more than a LUT does.
        if self._is_lossy and is_long and (by_table := self._degrader.tabulated(space)):
            return lambda: self._encoded(frame, map(by_table, views))
        look = self._timeline.look(frame.number) if self._timeline else None
        return lambda: self._encoded(frame, [self._degrader.to_sdr(_nits(space, view), look) for view in views])


def _masters(source: Source, numbers: range) -> Iterator[Tensor]:
    for frame in source.read(numbers):
        yield master_pq(_nits(hdr_space_of(frame, source.path(frame.number)), repair(frame.signal)[0]))


def _nits(space: HdrSpace, signal: Tensor) -> Tensor:
    return in_bands(fastest(space.decode), signal, overwrites=True)
