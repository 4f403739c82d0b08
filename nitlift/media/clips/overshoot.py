"""Mending an encoded PQ picture that decodes above the peak: its group of pictures is encoded again, lower there."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import torch
from av.container import OutputContainer
from torch import Tensor
from torch.nn import functional

from nitlift.colour.transfer import pq_encode
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.kernels.ycbcr import planes_to_largest
from nitlift.media.clips.container import copy_video_track, open_clip
from nitlift.media.clips.packets import video_packets

RETRIES = 2

_BLOCK_PIXELS = 16
# For each retry. The last must all but surely succeed, as a feature has thousands of groups.
_MARGINS_PQ = (0.008, 0.03)
_LEAST_HARDNESS = (0.0, 0.5)
_HARD_EDGE_PQ = 0.1
_FADE_FRAMES = 8
_TOP_PQ = 0.2  # pixels this far under the brightest one nearby keep their level


class Overshoot:
    """Where the frames of one group of pictures have passed the peak, and so how far to lower each block."""

    def __init__(self, peak_nits: float) -> None:
        self.peak_nits = peak_nits
        self._limit_pq = float(pq_encode(torch.tensor(float(math.ceil(peak_nits)))))
        self._depths_pq: dict[int, Tensor] = {}

    def is_passed_by(self, largest_pq: Tensor) -> bool:
        return float(largest_pq.max()) > self._limit_pq

    def learn(self, decoded: Iterable[Tensor], retry: int) -> None:
        """From the largest channel of the group's frames.

        The coding error is drawn anew, so a hard edge that is nearer the peak than the worst excess is at fault too.
        """
        blocks = [(_by_block(largest), -_by_block(-largest)) for largest in decoded]
        worst = max(float(highest.max()) for highest, _ in blocks) - self._limit_pq
        found = {}
        for position, (highest, lowest) in enumerate(blocks):
            hardness = ((highest - lowest) / _HARD_EDGE_PQ).clamp(_LEAST_HARDNESS[retry], 1)
            excess = highest - self._limit_pq + hardness * (worst + _MARGINS_PQ[retry])
            if excess.max() > 0:
                found[position] = (excess + _MARGINS_PQ[retry] + self._depth(position)) * (excess > 0)
        for position, depth in found.items():
            self._depths_pq[position] = torch.maximum(depth, self._depths_pq.get(position, depth))

    def lower(self, position: int, picture: YCbCrPicture) -> None:
        """In place. Only the highlights of a block go down, and they fade in and out in space and time."""
        depth = self._depth(position)
        if not depth.any():
            return
        luma, largest = picture.planes[0], planes_to_largest(*picture)
        depth, top = (_by_pixel(_spread(blocks), luma.shape) for blocks in (depth, _by_block(largest)))
        share = (1 - (top - largest) / depth.clamp_min(_TOP_PQ)).clamp(0, 1)
        codes = (depth * share * float(picture.layout.rgb_to_codes[0].sum())).round()
        luma.copy_((luma - codes).clamp_min(picture.layout.zero_codes[0]))

    def _depth(self, position: int) -> Tensor:
        depth = torch.zeros(())
        for at, known in self._depths_pq.items():
            if abs(at - position) < _FADE_FRAMES:
                depth = torch.maximum(depth, known * (1 - (abs(at - position) / _FADE_FRAMES) ** 2))
        return depth


def _by_block(values: Tensor) -> Tensor:
    return functional.max_pool2d(values[None], _BLOCK_PIXELS, ceil_mode=True)[0]


def _spread(blocks: Tensor) -> Tensor:
    return functional.max_pool2d(blocks[None], 3, stride=1, padding=1)[0]


def _by_pixel(blocks: Tensor, size: torch.Size) -> Tensor:
    enlarged = functional.interpolate(blocks[None, None], scale_factor=_BLOCK_PIXELS, mode="bilinear")
    return enlarged[0, 0, : size[0], : size[1]]


def groups_holding(movie: Path, positions: Iterable[int]) -> list[range]:
    """The closed groups of pictures with these frames in them."""
    with open_clip(movie) as container:
        keys = [packet.is_keyframe for packet in video_packets(container, container.streams.video[0])]
    starts = [*(position for position, is_key in enumerate(keys) if is_key), len(keys)]
    return [range(*starts[after - 1 : after + 1]) for after in sorted({bisect_right(starts, at) for at in positions})]


def splice(movie: Path, patches: dict[int, Path], spliced: OutputContainer) -> None:
    """Copy a movie. Each patch is a movie from the same encoder, which replaces the frames from that position on."""
    with open_clip(movie) as source:
        template = source.streams.video[0]
        video = copy_video_track(template, spliced)
        packets = video_packets(source, template)
        for packet in packets:
            position = round((packet.pts or 0) / (packet.duration or 1))
            if position not in patches:
                packet.stream = video
                spliced.mux(packet)
                continue
            with open_clip(patches[position]) as patch:
                for new, _ in zip(video_packets(patch, patch.streams.video[0]), chain([packet], packets), strict=False):
                    new.pts, new.dts = ((at or 0) + (packet.pts or 0) for at in (new.pts, new.dts))
                    new.stream = video
                    spliced.mux(new)
