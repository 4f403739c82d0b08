"""Carrying the subtitles of one clip into another: copied where it holds their format, and else as its own text."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer, OutputContainer
from av.packet import Packet
from av.stream import Disposition, Stream
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle, SubtitleSet

from nitlift.media.clips.container import (
    blaming,
    codec_name,
    copy_labels,
    demux_only,
    fraction_of,
    open_clip,
    track_name,
)
from nitlift.media.clips.encoding.wrappers import Wrapper
from nitlift.media.clips.tracks.audio import Span
from nitlift.media.clips.tracks.geotags import is_flight_log
from nitlift.media.frame import Note

_TEXT_CODECS = ("subrip", "ass", "webvtt", "mov_text", "text")
_MILLISECOND = Fraction(1, 1000)
_LONGEST_MS = 60_000  # a picture that is shown until further notice may claim 49 days
_ASS_FIELDS_BEFORE_TEXT = 8
_EMPTY_CUE_BYTES = 2  # MP4 fills the gaps between cues with these
_TX3G_ALL_FORCED, _TX3G_SOME_FORCED = 0x80, 0x40


class _Cue(NamedTuple):
    start_ms: int
    end_ms: int
    dialogue: bytes
    """As ASS has it, which is how FFmpeg decodes all text."""


def can_carry(track: SubtitleStream, wrapper: Wrapper) -> bool:
    return codec_name(track) in wrapper.subtitles or bool(wrapper.text_encoder and codec_name(track) in _TEXT_CODECS)


def is_forced(track: Stream) -> bool:
    """QuickTime says so only in the display flags of a tx3g entry, which FFmpeg passes over."""
    entry = track.codec_context.extradata if track.codec_context and codec_name(track) == "mov_text" else None
    return bool(track.disposition & Disposition.forced or (entry and entry[0] & _TX3G_ALL_FORCED))


def carry_subtitles(
    path: Path, indices: list[int], output: OutputContainer, wrapper: Wrapper, span: Span, note: Note
) -> dict[int, list[Packet[Any]]]:
    """Adds a track to `output` for each of these, and gives their packets. They are small, and are read at once."""
    if not indices:
        return {}
    with open_clip(path) as source, blaming(path):
        tracks = [track for track in source.streams.subtitles if track.index in indices]
        packets, carried = _within(source, tracks, span), {}
        for track in tracks:
            own, codec = packets[track.index], codec_name(track)
            if codec in _TEXT_CODECS and is_flight_log([bytes(cue) for cue in own if cue.size > _EMPTY_CUE_BYTES]):
                note(f"dropped {track_name(track)}, which logs a GPS position")
                continue
            carried[track.index] = (
                _copied(track, own, output)
                if codec in wrapper.subtitles
                else _converted(track, own, output, wrapper.text_encoder or "", note)
            )
            _label(track, output.streams.subtitles[-1])
    return carried


def _label(track: SubtitleStream, written: SubtitleStream) -> None:
    copy_labels(track, written)
    if is_forced(track):
        written.disposition |= Disposition.forced
    if codec_name(written) == "mov_text":
        context = written.codec_context
        context.codec_tag = "tx3g"  # in MOV, FFmpeg would write a text track, which players do not take for subtitles
        if is_forced(track) and (entry := context.extradata):
            context.extradata = bytes([entry[0] | _TX3G_ALL_FORCED | _TX3G_SOME_FORCED]) + entry[1:]


def _within(source: InputContainer, tracks: list[SubtitleStream], span: Span) -> dict[int, list[Packet[Any]]]:
    """By track, and timed in the output's milliseconds."""
    packets = defaultdict(list)
    for packet in demux_only(source, tracks):
        if packet.size and packet.pts is not None:
            tick = fraction_of(packet.time_base)
            if times := span.cut(packet.pts * tick, (packet.pts + (packet.duration or 0)) * tick):
                _time(packet, *(round(seconds / _MILLISECOND) for seconds in times))
                packets[packet.stream_index].append(packet)
    return packets


def _time(packet: Packet[Any], start_ms: int, end_ms: int) -> None:
    packet.pts, packet.dts, packet.duration, packet.time_base = start_ms, start_ms, end_ms - start_ms, _MILLISECOND


def _as_track(template: SubtitleStream, packets: list[Packet[Any]], output: OutputContainer) -> list[Packet[Any]]:
    copy = output.add_stream_from_template(template)
    copy.time_base = _MILLISECOND
    for packet in packets:
        packet.stream = copy
    return packets


def _copied(track: SubtitleStream, packets: list[Packet[Any]], output: OutputContainer) -> list[Packet[Any]]:
    if output.format.name != "matroska":  # the others show one at a time
        starts = list(accumulate((packet.pts or 0 for packet in packets), lambda last, own: max(own, last + 1)))
        for packet, start_ms, next_ms in zip_longest(packets, starts, starts[1:]):
            _time(packet, start_ms, min(start_ms + (packet.duration or 0), next_ms or start_ms + _LONGEST_MS))
    return _as_track(track, packets, output)


def _converted(
    track: SubtitleStream, packets: list[Packet[Any]], output: OutputContainer, encoder: str, note: Note
) -> list[Packet[Any]]:
    track.codec_context.open(strict=False)
    cues = []
    for packet in packets:
        start_ms = packet.pts or 0
        try:
            lines = [line.ass for line in track.decode(packet) if isinstance(line, AssSubtitle)]
        except av.InvalidDataError:  # the picture is finished by now, and must not be lost to it
            note(f"{track_name(track)} has cues that are damaged or not UTF-8, which are dropped")
            continue
        cues += [_Cue(start_ms, start_ms + (packet.duration or 0), line) for line in lines]
    # An open encoder's sample entry cannot be changed, and `_label` flags it. So encode apart, and copy the track in.
    with av.open(io.BytesIO(), "w", output.format.name) as scratch:
        text = scratch.add_stream(encoder, time_base=_MILLISECOND)
        assert isinstance(text, SubtitleStream)
        text.codec_context.subtitle_header = track.codec_context.subtitle_header
        scratch.start_encoding()
        converted = []
        for cue in _one_at_a_time(cues):
            packet = text.codec_context.encode_subtitle(SubtitleSet.create(cue.dialogue, 0, cue.end_ms - cue.start_ms))
            _time(packet, cue.start_ms, cue.end_ms)
            converted.append(packet)
        return _as_track(text, converted, output)


def _one_at_a_time(cues: list[_Cue]) -> Iterator[_Cue]:
    """MP4 shows one sample at a time, so cues that overlap become the lines of one."""
    waiting = sorted(cues, key=lambda cue: cue.start_ms)[::-1]
    shown: list[_Cue] = []
    for start_ms, end_ms in pairwise(sorted({at for cue in cues for at in cue[:2]})):
        while waiting and waiting[-1].start_ms <= start_ms:
            shown.append(waiting.pop())
        if shown := [cue for cue in shown if cue.end_ms > start_ms]:
            further = (cue.dialogue.split(b",", _ASS_FIELDS_BEFORE_TEXT)[-1] for cue in shown[1:])
            yield _Cue(start_ms, end_ms, rb"\N".join([shown[0].dialogue, *further]))
