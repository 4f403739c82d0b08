"""What all renderers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from threading import Lock

from torch import Tensor

from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest
from nitlift.media.cadence import OutputFrame
from nitlift.media.frame import Frame
from nitlift.media.stills import GAIN_MAPPED
from nitlift.pipeline.repair import repair
from nitlift.render.sinks.sink import Sink
from nitlift.render.sources.matte import Matte

Task = Callable[[], Frame]
"""Renders one frame. It changes nothing that another task reads, so it may run on any thread, at any time."""


class Renderer(ABC):
    """Makes the frames of one sink. Any frames in any order give the same pixels, and rising order is quickest."""

    runs_in_lanes = False
    """Whether several tasks may run at once. One that drives a GPU or needs much memory runs on the job's thread."""

    def __init__(self, sink: Sink, matte: Matte | None = None) -> None:
        self._source, self._space, self.repaired_pixels, self._counting = sink.source, sink.space, 0, Lock()
        self._matte_of = matte.reader(sink.source, sink.needed) if matte else lambda frame: lambda: None
        self._keeps_sdr = sink.space is GAIN_MAPPED
        self._is_read_again = self._keeps_sdr or sink.cadence.ratio > 1

    def prepare(self, frame: OutputFrame) -> Task:
        """On the job's thread: finds all that the frame needs of other frames and files."""
        fields = enumerate(frame.fields, frame.first_field)
        tasks = [self._prepare_field(field, is_second=index > 0) for index, field in fields]

        def render() -> Frame:
            rendered = frame.woven([task() for task in tasks])
            if not self._keeps_sdr:
                return rendered
            sdr_signal = repair(frame.woven(frame.fields).signal)[0]
            return replace(rendered, rendering=rendered.rendering._replace(sdr_signal=sdr_signal))

        return render

    @abstractmethod
    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        """For a whole frame, or one field. A second field has the look and the matte of the first."""

    def _views(self, frame: Frame) -> list[Tensor]:
        """The repaired signal of each view, which the caller may overwrite."""
        views, repaired = zip(*map(repair, (frame.signal, *frame.other_views)), strict=True)
        with self._counting:
            self.repaired_pixels += sum(repaired)
        return [view.clone() if self._is_read_again else view for view in views]

    def _encoded(self, frame: Frame, pictures: Iterable[Tensor]) -> Frame:
        """The frame in the sink's space, given the nits or SDR codes of each view."""
        signal, *others = (in_bands(fastest(self._space.encode), picture, overwrites=True) for picture in pictures)
        return replace(frame, pixels=signal, other_views=tuple(others))
