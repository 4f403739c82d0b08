"""What `nitlift convert` does to each frame: by way of floats, or from planes to planes in one pass."""

from abc import abstractmethod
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
    if converter.has_one_pass and shape and sink.space == HDR_SPACES["pq"] and (layout := sink.plane_layout(shape)):
        return PlaneRenderer(sink, looks, matte, layout)
    return FloatRenderer(sink, looks, matte)


class _UpConversion(Renderer):
    def __init__(self, sink: Sink, looks: Looks, matte: Matte | None) -> None:
        super().__init__(sink, matte)
        self._looks, self.runs_in_lanes = looks, looks.converter.has_one_pass

    def _codes(self, frame: Frame) -> list[Tensor]:
        return [sdr_codes(self._source, frame, view) for view in self._views(frame)]

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        looks, number, matte = self._looks, frame.number, self._matte_of(frame)
        if is_second:
            trimmed, look = looks.trimmed(number), replace(looks.look(number), sight=None)
        else:
            trimmed, look = looks(number, lambda: glance_at(self._source, frame).sample)
        rendering = Rendering(not is_second and looks.starts_shot(number))
        return lambda: self._render(replace(frame, rendering=rendering), matte(), trimmed, look)

    @abstractmethod
    def _render(self, frame: Frame, matte: Tensor | None, trimmed: Converter, look: Look) -> Frame: ...


class FloatRenderer(_UpConversion):
    """For any source, model, device and sink."""

    def _prepare_field(self, frame: Frame, *, is_second: bool) -> Task:
        if self._looks.shots or not self._source.is_lone_still:
            return super()._prepare_field(frame, is_second=is_second)
        matte = self._matte_of(frame)
        return lambda: self._render(replace(frame, rendering=Rendering(True)), matte(), self._looks.converter, None)

    def _render(self, frame: Frame, matte: Tensor | None, trimmed: Converter, look: Look | None) -> Frame:
        """Without a look, the frame is a still that has its own."""
        codes = self._codes(frame)
        if not (look or trimmed.model.has_highlights or frame.other_views):
            return self._encoded(frame, [trimmed.render_still(upload(codes[0], trimmed.device), matte)])
        look = look or trimmed.look_of_still(codes[0])
        if len(self._source.numbers) == 1 and trimmed.model.has_highlights and not trimmed.settings.raw:
            look = trimmed.recorded(look, codes[0])
            frame = replace(frame, rendering=frame.rendering._replace(header_text=look_line(look)))
        views = zip(codes, [look, *[replace(look, sight=None, stops=None)] * len(codes[1:])], strict=True)
        return self._encoded(frame, [trimmed.render(upload(view, trimmed.device), own, matte) for view, own in views])


class PlaneRenderer(_UpConversion):
    """From a clip's Rec.709 planes to the planes that its sink encodes, with no picture of floats between."""

    def __init__(self, sink: Sink, looks: Looks, matte: Matte | None, layout: YCbCrFormat) -> None:
        super().__init__(sink, looks, matte)
        self._layout = layout

    def _render(self, frame: Frame, matte: Tensor | None, trimmed: Converter, look: Look) -> Frame:
        # A clip's tags may change midway, and the pass takes codes as floats too.
        codes = frame.planes if frame.planes and frame.readings.sdr == REC709 else self._codes(frame)[0]
        return replace(frame, pixels=trimmed.cpu.pq_planes(codes, self._layout, trimmed.treatment(look, matte)))
