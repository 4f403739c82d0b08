"""Decoding a picture track so that each picture says which packet it came from.

Timestamps can be missing, repeated or out of order. A packet's ordinal in the file cannot, so the decoder is
given that in place of the timestamp, and hands it back as the picture's `pts`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import cast

import torch
from av.codec.context import CodecContext
from av.container import InputContainer
from av.packet import Packet
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from nitlift.limits import MAX_PIXELS
from nitlift.media.clips.container import tag_named

_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own pass over it


def video_packets(container: InputContainer, video: VideoStream) -> Iterator[Packet[VideoStream]]:
    return (packet for packet in container.demux(video) if packet.size)


def decode_labelled(
    video: VideoStream, packets: Iterable[Packet[VideoStream]], first_ordinal: int
) -> Iterator[tuple[int, VideoFrame]]:
    """Pictures in presentation order, each with its packet's ordinal. Damage raises or sets `is_corrupt`."""
    decoder = video.codec_context
    if decoder.name in _ALPHA_DECODERS and tag_named([video.metadata], "alpha_mode") == "1":
        decoder = cast(VideoCodecContext, CodecContext.create(_ALPHA_DECODERS[decoder.name], "r"))
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    if decoder.name == "h264":
        # It marks what it conceals only when unthreaded, and "explode" fires on every seek to an open GOP.
        decoder.thread_count = 1
    else:
        decoder.thread_count = torch.get_num_threads()
        decoder.options["err_detect"] = "crccheck+explode"
    for ordinal, packet in enumerate(packets, first_ordinal):
        packet.pts = packet.dts = ordinal
        yield from _labelled(decoder.decode(packet))
    yield from _labelled(decoder.decode(None))


def _labelled(pictures: list[VideoFrame]) -> list[tuple[int, VideoFrame]]:
    return [(picture.pts, picture) for picture in pictures if picture.pts is not None]
