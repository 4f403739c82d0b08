"""Decoding a picture track so that each picture says which packet it came from.

Timestamps can be missing, repeated or out of order. A packet's ordinal in the file cannot, so the decoder is
given that in place of the timestamp, and hands it back as the picture's `pts`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, cast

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
_REPORT_DAMAGE_FROM_FRAME_THREADS = ("hevc", "prores", "dnxhd", "vp9")
_MOST_FRAME_THREADS, _PIXELS_A_THREAD = 8, 2048 * 1088  # each holds frames, so larger pictures get fewer
_USUAL_H264_DEPTH, _MOST_H264_DEPTH = 2, 14
_END_OF_SEQUENCE = b"\0\0\0\1\x0a"  # an H.264 unit, after a start code or a length of four bytes


def video_packets(container: InputContainer, video: VideoStream) -> Iterator[Packet[VideoStream]]:
    return (packet for packet in container.demux(video) if packet.size)


def decode_labelled(
    video: VideoStream, packets: Iterable[Packet[VideoStream]], first_ordinal: int, *, works_ahead: bool = False
) -> Iterator[tuple[int, VideoFrame]]:
    """Pictures in presentation order, each with its packet's ordinal. Damage raises or sets `is_corrupt`.

    If it `works_ahead`, several frames are decoded at once.
    """
    decoder = video.codec_context
    if decoder.name in _ALPHA_DECODERS and tag_named([video.metadata], "alpha_mode") == "1":
        decoder = cast(VideoCodecContext, CodecContext.create(_ALPHA_DECODERS[decoder.name], "r"))
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    threads, closing = torch.get_num_threads(), []
    shares = max(1, -(-decoder.width * decoder.height // _PIXELS_A_THREAD))
    frame_threads = min(threads, 2 * threads // shares, _MOST_FRAME_THREADS) if works_ahead else 1
    if decoder.name == "h264":  # "explode" would fire on every seek to an open GOP
        closing = _thread_h264(decoder, frame_threads)
    else:
        decoder.options["err_detect"], decoder.thread_count = "crccheck+explode", threads
        if frame_threads > 1 and decoder.name in _REPORT_DAMAGE_FROM_FRAME_THREADS:
            decoder.thread_type, decoder.thread_count = "FRAME", frame_threads
    for ordinal, packet in enumerate(packets, first_ordinal):
        packet.pts = packet.dts = ordinal
        yield from _labelled(decoder.decode(packet))
    for last in (*closing, None):
        yield from _labelled(decoder.decode(last))


def _thread_h264(decoder: VideoCodecContext, threads: int) -> list[Packet[Any]]:
    """Sets it up to mark all that it conceals, and returns the packets with which the stream must then end.

    Slice threads conceal nothing. A frame thread may put out a picture that another has yet to mark, unless pictures
    are held back by a further one for each thread. Flushing would put out the last of them all at once.
    """
    depth, header = max(decoder.reorder_depth, _USUAL_H264_DEPTH) + threads, decoder.extradata or b""
    has_short_lengths = header[:1] == b"\1" and header[4:5] and header[4] & 3 != 3
    if threads < 2 or depth > _MOST_H264_DEPTH or has_short_lengths:
        decoder.thread_count = 1
        return []
    decoder.thread_type, decoder.thread_count, decoder.reorder_depth = "FRAME", threads, depth
    return [Packet(_END_OF_SEQUENCE) for _ in range(threads)]


def _labelled(pictures: list[VideoFrame]) -> list[tuple[int, VideoFrame]]:
    return [(picture.pts, picture) for picture in pictures if picture.pts is not None]
