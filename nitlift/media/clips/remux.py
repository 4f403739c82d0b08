"""Putting the encoded picture, its HDR metadata and the source's sound into the final container."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.packet import Packet
from av.video.stream import VideoStream

from nitlift.media.clips.audio import Sound, Span, sound_start_seconds
from nitlift.media.clips.container import copy_video_track, file_url, open_clip
from nitlift.media.clips.hdr_metadata import StaticMetadata, add_to_hvcc, add_to_keyframe, add_to_movie
from nitlift.media.clips.index import index_clip
from nitlift.media.clips.packets import video_packets
from nitlift.media.clips.timeline import Timeline
from nitlift.media.frame import Note


def remux(
    encoded: Sequence[Path],
    destination: Path,
    muxer: str,
    timeline: Timeline,
    timecode: str | None,
    metadata: StaticMetadata | None,
    audio_from: Path | None,
    comment: str | None,
    note: Note,
) -> None:
    """`encoded` are movies that follow each other. The first is changed."""
    if metadata:
        with encoded[0].open("rb+") as movie:
            add_to_movie(movie, metadata)
    timescale = str(timeline.timescale)
    options = {"movflags": "+faststart", "video_track_timescale": timescale, "movie_timescale": timescale}
    with ExitStack() as stack:
        picture = stack.enter_context(open_clip(encoded[0]))
        output = stack.enter_context(
            av.open(file_url(destination), "w", muxer, container_options={} if muxer == "matroska" else options)
        )
        template = picture.streams.video[0]
        video = copy_video_track(template, output)
        video.codec_context.framerate = timeline.rate
        is_hevc = template.codec_context.name == "hevc"
        sei = metadata if is_hevc else None
        if sei:
            video.codec_context.extradata = add_to_hvcc(template.codec_context.extradata or b"", sei)
        if timecode:
            output.metadata["timecode"] = timecode
        if comment:
            output.metadata["comment"] = comment

        sound: Iterator[Packet[Any]] = iter(())
        delay_seconds = Fraction(0)
        if audio_from:
            source = stack.enter_context(open_clip(audio_from))
            span = _span(audio_from, source, timeline)
            sound = Sound(audio_from, source, output, span, note).packets()
            delay_seconds = timeline.start_seconds - span.origin_seconds
        frames = _retimed(encoded, video, timeline, round(delay_seconds * timeline.timescale), sei)
        for packet in heapq.merge(frames, sound, key=lambda packet: (packet.dts or 0) * packet.time_base):
            output.mux(packet)


def _span(path: Path, source: InputContainer, timeline: Timeline) -> Span:
    """A whole clip keeps all its sound, even before its first frame. A part keeps only its own."""
    sound_start = sound_start_seconds(source)
    if sound_start is None:
        return Span(timeline.start_seconds, None, None)
    index = index_clip(path)
    has_last = timeline.last_seconds >= index.timing.seconds(index.frame_count - 1)
    if timeline.start_seconds <= index.timing.seconds(0) and has_last:
        return Span(min(timeline.start_seconds, sound_start), None, None)
    return Span(timeline.start_seconds, timeline.start_seconds, timeline.end_seconds)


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
    timeline: Timeline,
    delay_ticks: int,
    sei: StaticMetadata | None,
) -> Iterator[Packet[Any]]:
    for frames_before, encoded in _packets(movies):
        shown, decoded = (
            frames_before + round((at or 0) * encoded.time_base * timeline.rate) for at in (encoded.pts, encoded.dts)
        )
        packet: Packet[Any] = encoded
        if sei and encoded.is_keyframe:
            sample = add_to_keyframe(bytes(encoded), sei)
            packet = Packet(len(sample))  # allocated by FFmpeg, with the padding that it expects
            packet.update(sample)
            packet.is_keyframe = True
        packet.stream, packet.time_base = video, Fraction(1, timeline.timescale)
        packet.pts, packet.dts = delay_ticks + timeline.ticks(shown), delay_ticks + timeline.ticks(decoded)
        packet.duration = timeline.ticks(shown + 1) - timeline.ticks(shown)
        yield packet
