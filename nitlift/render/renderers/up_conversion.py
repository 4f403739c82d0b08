"""What `nitlift convert` does to each frame: by way of floats, or from planes to planes in one pass."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from nitlift.backends.devices import upload
from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.sdr import REC709
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.media.frame import Frame, Rendering
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.looks import Looks
from nitlift.render.renderers.renderer import Renderer, Task
from nitlift.render.renderers.still_look import look_line
from nitlift.render.sinks.sink import Sink
from nitlift.render.sources.matte import Matte
from nitlift.render.sources.source_codes import glance_at, sdr_codes


def choose_renderer(sink: Sink, looks: Looks, matte: Matte | None) -> Renderer:
    """The one place that decides whether an output takes the fast path. Both renderers give the same bits."""
    converter, shape = looks.converter, sink.source.rec709_shape
    has_one_pass = converter.device == "cpu" and converter.cpu.has_one_pass and not converter.settings.raw
    if has_one_pass and shape and sink.space == HDR_SPACES["pq"] and (layout := sink.plane_layout(shape)):
        return PlaneRenderer(sink, looks, matte, layout)
    return FloatRenderer(sink, looks, matte)


class _UpConversion(Renderer):
    def __init__(self, sink: Sink, looks: Looks, matte: Matte | None) -> None:
        super().__init__(sink, matte)
        self._looks = looks

    def _codes(self, frame: Frame) -> list[Tensor]:
        return [sdr_codes(self._source, frame, view) for view in self._views(frame)]

    def _grade(
        self, frame: Frame, is_second: bool, sample: Callable[[], Tensor], whole: Tensor | None = None
    ) -> tuple[Converter, Look, Tensor | None, Rendering]:
        """The converter with the frame's trims, its look, its matte, and what the sink is told."""
        held, looks, number = self._matte_of(frame), self._looks, frame.number
        if is_second:
            return looks.trimmed(number), replace(looks.look(number), sight=None), held, Rendering()
        return *looks(number, sample, whole), held, Rendering(looks.starts_shot(number))


class FloatRenderer(_UpConversion):
    """For any source, model, device and sink."""

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        codes = self._codes(frame)
        trimmed, look, held, rendering = self._grade(frame, is_second, lambda: codes[0], codes[0])
        if len(self._source.numbers) == 1 and trimmed.model.has_highlights and not trimmed.settings.raw:
            look = trimmed.recorded(look, codes[0])
            rendering = rendering._replace(header_text=look_line(look))
        views = list(zip(codes, [look, *[replace(look, sight=None, stops=None)] * len(codes[1:])], strict=True))
        return lambda: self._encoded(
            replace(frame, rendering=rendering),
            [trimmed.render(upload(view, trimmed.device), own, held) for view, own in views],
        )


class PlaneRenderer(_UpConversion):
    """From a clip's Rec.709 planes to the planes that its sink encodes, with no picture of floats between."""

    runs_in_lanes = True

    def __init__(self, sink: Sink, looks: Looks, matte: Matte | None, layout: YCbCrFormat) -> None:
        super().__init__(sink, looks, matte)
        self._layout = layout

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        trimmed, look, held, rendering = self._grade(frame, is_second, lambda: glance_at(self._source, frame).sample)
        # A clip's tags may change midway, and the pass takes codes as floats too.
        codes = frame.planes if frame.planes and frame.readings.sdr == REC709 else self._codes(frame)[0]
        treatment = trimmed.treatment(look, held)
        return lambda: replace(frame, pixels=trimmed.cpu.pq_planes(codes, self._layout, treatment), rendering=rendering)
