"""Putting the encoded picture, its metadata and all that the source carries into the final container."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer
from av.packet import Packet
from av.video.stream import VideoStream

from nitlift.files import atomic_write
from nitlift.media.clips.container import (
    copy_video_track,
    file_url,
    fraction_of,
    open_clip,
    packet_of,
    reporting,
    size_of,
)
from nitlift.media.clips.encoding.encode import FIELD_ORDERS
from nitlift.media.clips.encoding.frame_times import FrameTimes
from nitlift.media.clips.encoding.hdr_metadata import StaticMetadata
from nitlift.media.clips.encoding.target import StreamProperties, Target
from nitlift.media.clips.packets import video_packets
from nitlift.media.clips.patches.boxes import add_boxes
from nitlift.media.clips.patches.matroska_aspect import HEADER_BYTES, display_width, reserve_room, with_display_width
from nitlift.media.clips.patches.messages import (
    REGISTERED_USER_DATA,
    Message,
    add_to_hvcc,
    add_to_sample,
    caption_messages,
)
from nitlift.media.clips.patches.mxf_descriptor import restate
from nitlift.media.clips.tracks import captions
from nitlift.media.clips.tracks.carried import Carried, by_time, framing_boxes
from nitlift.media.frame import LightLevels, Note
from nitlift.media.hdr10plus import json_beside
from nitlift.media.stamp import seal

_BITRATE_TOLERANCE = 0.15
_NULL_PACKET_HEADER, _TS_PACKET_BYTES = b"\x47\x1f\xff\x10", 188  # ISO/IEC 13818-1: every decoder passes over it


def deliver(
    encoded: Sequence[Path], target: Target, properties: StreamProperties, levels: LightLevels, note: Note
) -> None:
    """`encoded` are movies that follow each other. The first is changed."""
    metadata = StaticMetadata(target.hdr10_mastering, levels) if target.hdr10_mastering else None
    stamp, check_existing = target.stamp, target.check_existing
    with atomic_write(target.path, check_existing) as final, reporting(target.path):
        with open_clip(encoded[0]) as first:
            size = size_of(first.streams.video[0])
        with encoded[0].open("rb+") as movie:
            add_boxes(movie, (metadata.boxes() if metadata else {}) | framing_boxes(target, size))
        _remux(encoded, final, target, properties, metadata, note)
        if asked := int(target.codec.options.get("b", 0)):
            bits = 8 * sum(packet.size for _, packet in _packets(encoded))
            if abs((reached := bits * target.rate / len(target.times)) / asked - 1) > _BITRATE_TOLERANCE:
                note(f"the picture has {round(reached / 1000)} kb/s, and not the {asked // 1000} that were asked for")
        if stamp and target.wrapper.muxer == "mpegts":
            with final.open("ab") as file:
                file.write((_NULL_PACKET_HEADER + stamp.text.encode()).ljust(_TS_PACKET_BYTES, b"\xff"))
        if stamp:
            seal(final)
    if stamp and target.hdr10plus and not target.codec.bitstream:
        properties.shots.write_json(json_beside(target.path, target.path), stamp, check_existing)


def _remux(
    encoded: Sequence[Path],
    final: Path,
    target: Target,
    properties: StreamProperties,
    metadata: StaticMetadata | None,
    note: Note,
) -> None:
    muxer, bitstream, timeline = target.wrapper.muxer, target.codec.bitstream, target.times
    with ExitStack() as stack:
        template = stack.enter_context(open_clip(encoded[0])).streams.video[0]
        shown_width = display_width(target, template.codec_context, template.sample_aspect_ratio)
        display_aspect = fraction_of(template.sample_aspect_ratio) * Fraction(*size_of(template))
        options = _muxer_options(muxer, timeline, has_checksums=shown_width is None)
        output = stack.enter_context(av.open(file_url(final), "w", muxer, container_options=options))
        video = copy_video_track(template, output)
        video.codec_context.framerate = timeline.rate
        video.codec_context.field_order = FIELD_ORDERS[properties.field_order]
        if muxer == "mxf":
            video.time_base = 1 / timeline.rate
        if metadata and bitstream == "hevc" and muxer != "mpegts":  # there the record is put before each keyframe
            video.codec_context.extradata = add_to_hvcc(
                template.codec_context.extradata or b"", metadata.messages("hevc")
            )
        if shown_width:
            reserve_room(video)
        carried = Carried(stack, target, output, video, properties.timecode, note)
        clock = _Clock(timeline, carried.delay_seconds)
        frames = _retimed(encoded, video, clock, target, metadata, properties)
        caption_track = _caption_track(output, clock, target, properties.captions, note)
        for packet in heapq.merge(frames, carried.packets, caption_track, key=by_time):
            output.mux(packet)
        output.close()
        if shown_width:
            with final.open("rb+") as file:
                header = with_display_width(file.read(HEADER_BYTES), shown_width)
                file.seek(0)
                file.write(header)
        if muxer == "mxf":
            has_alpha = "yuva" in (template.codec_context.pix_fmt or "")
            restate(final, display_aspect, properties.field_order, metadata.levels if metadata else None, has_alpha)
        carried.finish(final)


def _muxer_options(muxer: str, timeline: FrameTimes, *, has_checksums: bool) -> dict[str, str]:
    if muxer == "matroska":
        return {"write_crc32": str(int(has_checksums))}
    if muxer not in ("mov", "mp4"):
        return {}
    timescale = str(timeline.timescale)
    options = {"movflags": "+faststart", "video_track_timescale": timescale, "movie_timescale": timescale}
    return options | {"strict": "unofficial"}  # for the box of a stereo layout


class _Clock:
    def __init__(self, timeline: FrameTimes, delay_seconds: Fraction) -> None:
        self.timeline, self._delay_ticks = timeline, round(delay_seconds * timeline.timescale)

    def time(self, packet: Packet[Any], shown: int, decoded: int) -> Packet[Any]:
        """Given positions in the clip."""
        ticks = self.timeline.ticks
        packet.time_base = Fraction(1, self.timeline.timescale)
        packet.pts, packet.dts = self._delay_ticks + ticks(shown), self._delay_ticks + ticks(decoded)
        packet.duration = ticks(shown + 1) - ticks(shown)
        return packet


def _packets(movies: Sequence[Path]) -> Iterator[tuple[int, Packet[VideoStream]]]:
    """Each with the count of frames in the movies before its own."""
    count = 0
    for path in movies:
        frames_before = count
        with open_clip(path) as movie:
            for packet in video_packets(movie, movie.streams.video[0]):
                count += 1
                yield frames_before, packet


def _retimed(
    movies: Sequence[Path],
    video: VideoStream,
    clock: _Clock,
    target: Target,
    metadata: StaticMetadata | None,
    properties: StreamProperties,
) -> Iterator[Packet[Any]]:
    bitstream, hdr10plus = target.codec.bitstream, properties.shots.payloads()
    on_keyframes = metadata.messages(bitstream) if metadata and bitstream else []
    for frames_before, encoded in _packets(movies):
        shown, decoded = (
            frames_before + round((at or 0) * encoded.time_base * target.rate) for at in (encoded.pts, encoded.dts)
        )
        packet: Packet[Any] = encoded
        messages = on_keyframes * encoded.is_keyframe + caption_messages(properties.captions.get(shown, b""))
        if hdr10plus:
            messages.append(Message(REGISTERED_USER_DATA, hdr10plus[shown]))
        if bitstream and messages:
            packet = packet_of(add_to_sample(bytes(encoded), bitstream, messages))
            packet.is_keyframe = encoded.is_keyframe
        packet.stream = video
        yield clock.time(packet, shown, decoded)


def _caption_track(
    output: OutputContainer, clock: _Clock, target: Target, triplets: dict[int, bytes], note: Note
) -> list[Packet[Any]]:
    """For a codec that has no place for captions."""
    if target.codec.bitstream or not triplets:
        return []
    if "captions" not in target.wrapper.holds:
        note(f"closed captions are dropped: {target.codec.name} in this container cannot hold them")
        return []
    if any(map(captions.passes_track, triplets.values())):
        note("closed captions other than CC1 and CC2 are dropped: a QuickTime track cannot hold them")
    spoken = {at: pairs for at, each in triplets.items() if (pairs := captions.for_track(each))}
    if not spoken:
        return []
    track = output.add_mux_stream(captions.TRACK_CODEC, time_base=Fraction(1, clock.timeline.timescale))
    packets = [clock.time(packet_of(pairs), at, at) for at, pairs in spoken.items()]
    for packet in packets:
        packet.stream = track
    return packets
