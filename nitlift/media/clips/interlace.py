"""The fields of planar pictures: finding out whether they are two moments, parting them, and weaving them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import av
import numpy as np
import torch
from av.filter import Graph
from av.video.frame import VideoFrame
from torch import Tensor
from torch.nn import functional

from nitlift.media.clips.pixels import sample_type, samples
from nitlift.media.frame import FieldOrder

_BWDIF_MIN_SIZE = (3, 4)
_COLUMNS = 480  # about as many are looked at
_BLOCK_PIXELS = 8
_COMB_RATIO, _COMB_CODES = (
    1.5,
    4.0,
)  # in a comb, rows differ more from the next than from their own field
_ORDER_RATIO = 1.04  # as FFmpeg's idet has it
_WHOLE_RATIO = 1.08


def filtered(pictures: list[VideoFrame], name: str, **options: str) -> Iterator[VideoFrame]:
    """Through a filter of their own, so that the result cannot depend on where reading began."""
    graph, first = Graph(), pictures[0]
    graph.threads = 1
    graph.link_nodes(
        graph.add("buffer", video_size=f"{first.width}x{first.height}", pix_fmt=first.format.name, time_base="1"),
        graph.add(name, **options),
        graph.add("buffersink"),
    ).configure()
    for picture in (*pictures, None):
        graph.vpush(picture)
    with suppress(av.EOFError):
        while True:
            yield graph.vpull()


def flagged_order(picture: VideoFrame) -> FieldOrder | None:
    if not picture.interlaced_frame:
        return None
    # PyAV has no attribute for which field is first.
    return "top" if list(filtered([picture], "select", expr="eq(interlace_type,TOPFIRST)")) else "bottom"


def flagged(picture: VideoFrame, order: FieldOrder) -> VideoFrame:
    return next(filtered([picture], "setfield", mode=f"{order[0]}ff"))


class Neighbourhood(NamedTuple):
    """A picture between the two beside it. It stands in itself for one that is absent or of another shape."""

    before: VideoFrame
    picture: VideoFrame
    after: VideoFrame

    @classmethod
    def of(cls, before: VideoFrame | None, picture: VideoFrame, after: VideoFrame | None) -> "Neighbourhood":
        before, after = (near if near and _shape(near) == _shape(picture) else picture for near in (before, after))
        return cls(before, picture, after)

    def fields(self, order: FieldOrder, count: int = 2) -> list[VideoFrame]:
        """The first field or both, each with its missing rows filled in by bwdif."""
        if any(plane.width < _BWDIF_MIN_SIZE[0] or plane.height < _BWDIF_MIN_SIZE[1] for plane in self.picture.planes):
            return [self.picture] * count
        window = [near for at, near in enumerate(self) if at == 1 or near is not self.picture]
        mode, skipped = "send_field" if count == 2 else "send_frame", count * (self.before is not self.picture)
        made = filtered(window, "bwdif", mode=mode, parity=f"{order[0]}ff", deint="all")
        return [next(made) for _ in range(skipped + count)][skipped:]

    def is_interlaced(self) -> bool:
        """Whether its fields are two moments: it has combs where it moves, or its fields follow on in time."""
        return self.is_combed() or self.order_in_fact() is not None

    def is_combed(self) -> bool:
        """Fine horizontal lines look like a comb, but stand still."""
        before, rows, after = map(_luma, self)
        if min(rows.shape) < _BLOCK_PIXELS + 2:
            return False
        to_next, to_own = (_blocks(rows[:-2] - others) for others in (rows[1:-1], rows[2:]))
        teeth = to_next - _COMB_RATIO * to_own
        if not (teeth > _COMB_CODES).any():
            return False
        changes = [
            _blocks((rows - near)[:-2])
            for near, own in ((before, self.before), (after, self.after))
            if own is not self.picture
        ]
        moves = torch.stack(changes).amax(0) > to_next / 3 if changes else True
        return bool(((teeth > _COMB_CODES) & moves).any())

    def order_in_fact(self) -> FieldOrder | None:
        """A field fits the one next to it in time better than one further off. None if both are one moment."""
        before, rows, after = map(_luma, self)
        if len(rows) < 4:
            return None
        pairs = [
            pair
            for pair, own in (((before, rows), self.before), ((rows, after), self.after))
            if own is not self.picture
        ]
        # With the top field first, a bottom field is followed by the next frame's top field.
        if_top = sum(misfit(later, earlier) for earlier, later in pairs)
        if_bottom = sum(misfit(earlier, later) for earlier, later in pairs)
        near, far = sorted((if_top, if_bottom))
        if far <= _ORDER_RATIO * near or near > _WHOLE_RATIO * len(pairs) * misfit(rows, rows):
            return None
        return "top" if if_top < if_bottom else "bottom"

    def matched(self, order: FieldOrder) -> VideoFrame:
        """The film frame that its first field is from, whose other field is its own or the last frame's."""
        own, borrowed = _luma(self.picture), _luma(self.before)
        picture = self.picture
        if misfit(*((own, borrowed) if order == "top" else (borrowed, own))) < misfit(own, own):
            picture = _woven(*((picture, self.before) if order == "top" else (self.before, picture)))
        is_orphan = self._replace(picture=picture).is_combed()  # an edit has cut its other field away
        return self.fields(order, 1)[0] if is_orphan else picture

    def novelty(self, order: FieldOrder) -> float:
        """How far its first field is from the last frame's."""
        if self.before is self.picture:
            return float("inf")
        return float((_luma(self.picture) - _luma(self.before))[order == "bottom" :: 2].abs().mean())


def misfit(top: Tensor, bottom: Tensor) -> float:
    """How rough a picture is that has the top field of one and the bottom field of the other."""
    rows = top.clone()
    rows[1::2] = bottom[1::2]
    return float((rows[:-2] + rows[2:] - 2 * rows[1:-1]).abs().mean())


def _shape(picture: VideoFrame) -> tuple[int, int, str]:
    return picture.width, picture.height, picture.format.name


def _luma(picture: VideoFrame) -> Tensor:
    """All rows of some columns, in 8-bit codes. For R'G'B' it is green."""
    plane = samples(picture.planes[0], sample_type(picture.format))[:, :: max(1, picture.width // _COLUMNS)]
    scale = 255 if plane.dtype == np.float32 else 2.0 ** (8 - picture.format.components[0].bits)
    return torch.from_numpy(plane.astype(np.float32)) * scale


def _blocks(differences: Tensor) -> Tensor:
    return functional.avg_pool2d(differences.abs()[None], _BLOCK_PIXELS)[0]


def _woven(top: VideoFrame, bottom: VideoFrame) -> VideoFrame:
    woven, dtype = VideoFrame(*_shape(top)), sample_type(top.format)
    for planes in zip(woven.planes, top.planes, bottom.planes, strict=True):
        both, even, odd = (samples(plane, dtype) for plane in planes)
        both[::2], both[1::2] = even[::2], odd[1::2]
    return woven
