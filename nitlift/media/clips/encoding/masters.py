"""The codecs that code each frame alone. Any thread may code a frame, and a PQ master's is checked as it decodes."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from threading import Lock
from typing import Any, NamedTuple

import av
import torch
from av.packet import Packet
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from nitlift.colour.transfer import pq_encode
from nitlift.kernels.block_light import BlockLight, block_light
from nitlift.kernels.transfer_kernels import pq_decode
from nitlift.media.clips.encoding.overshoot import RETRIES, largest_channel, lower_overshoot, pq_planes
from nitlift.media.clips.encoding.prores_rows import ProResRows
from nitlift.media.light_levels import FrameLight, LightMeter

_SLACK_PQ = 1e-5  # for the rounding of floats


class Contexts:
    """Encoders or decoders, each in the hands of one thread at a time."""

    def __init__(self, make: Callable[[], VideoCodecContext]) -> None:
        self._make, self._idle = make, deque[VideoCodecContext]()

    @contextmanager
    def borrowed(self) -> Iterator[VideoCodecContext]:
        try:
            context = self._idle.pop()
        except IndexError:
            context = self._make()
        yield context
        self._idle.append(context)

    def encode(self, picture: VideoFrame) -> Packet[Any]:
        with self.borrowed() as encoder:
            (packet,) = encoder.encode(picture)
        return packet

    def decode(self, packet: Packet[Any]) -> VideoFrame:
        with self.borrowed() as decoder:
            (picture,) = decoder.decode(packet)
        return picture


class Checked(NamedTuple):
    packet: Packet[Any]
    light: FrameLight
    measured: BlockLight
    """As it decodes, or as it went in if only rows were read."""


class PeakGuard:
    """Encodes frames so that they decode under the peak, and finds the levels that they decode to.

    If it `reads_rows`, it decodes only the rows of ProRes that could pass the peak or raise MaxCLL, and for MaxFALL
    the frame that went in brightest.
    """

    def __init__(self, encoders: Contexts, peak_nits: float, meter: LightMeter, *, reads_rows: bool) -> None:
        self._encoders, self._meter, self._reads_rows = encoders, meter, reads_rows
        self._limit_pq = float(pq_encode(torch.tensor(float(math.ceil(peak_nits)))))
        self._decoders, self._lock = Contexts(self._new_decoder), Lock()
        self._highest_pq = 0.0
        self._brightest: tuple[float, int, Packet[Any]] | None = None

    def encode(self, number: int, picture: VideoFrame, going_in: BlockLight) -> Checked | None:
        """None if it stays above the peak. The picture may be lowered."""
        for retry in (*RETRIES, None):
            packet = self._encoders.encode(picture)
            measured = going_in if self._reads_rows else self._decoded(packet)
            peak_pq = self._peak_of_rows(packet, going_in) if self._reads_rows else float(measured.rows_pq.max())
            if peak_pq <= self._limit_pq:
                peak_nits = float(pq_decode(torch.tensor(peak_pq)))
                if self._reads_rows:
                    self._remember(peak_pq, (measured.mean_nits, -number, packet))
                return Checked(packet, self._meter.light_of_planes(measured)._replace(peak_nits=peak_nits), measured)
            if retry:
                lower_overshoot(picture, largest_channel(self._decoders.decode(packet)), self._limit_pq, *retry)
                going_in = block_light(pq_planes(picture))
        return None

    def finish(self) -> None:
        """Once the meter has absorbed every frame's light."""
        if self._brightest:
            self._meter.restate_mean(self._decoded(self._brightest[2]).mean_nits)

    def _remember(self, peak_pq: float, ranked: tuple[float, int, Packet[Any]]) -> None:
        with self._lock:
            self._highest_pq = max(self._highest_pq, peak_pq)
            self._brightest = max(self._brightest or ranked, ranked, key=itemgetter(0, 1))

    def _peak_of_rows(self, packet: Packet[Any], going_in: BlockLight) -> float:
        """The frame's decoded peak if that is the highest so far, and otherwise no more than it."""
        frame = ProResRows(packet)
        (rows,) = (frame.ceilings(going_in) + _SLACK_PQ > self._highest_pq).nonzero()
        return float(largest_channel(self._decoders.decode(frame.only(rows))).max()) if len(rows) else 0.0

    def _decoded(self, packet: Packet[Any]) -> BlockLight:
        return block_light(pq_planes(self._decoders.decode(packet)))

    def _new_decoder(self) -> VideoCodecContext:
        with self._encoders.borrowed() as encoder:
            decoder = av.CodecContext.create(encoder.codec.canonical_name, "r")
            assert isinstance(decoder, VideoCodecContext)
            decoder.codec_tag, decoder.thread_count = encoder.codec_tag, torch.get_num_threads()
        return decoder
