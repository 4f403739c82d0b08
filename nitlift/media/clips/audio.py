"""Carrying the sound of one clip into another."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.filter import Graph
from av.packet import Packet

from nitlift.media.clips.container import blaming, fraction_of, keep_only, track_name
from nitlift.media.frame import Note

_EVERYWHERE = {"aac", "ac3", "eac3", "mp2", "mp3", "alac", "dts"}
_PCM = {
    "pcm_u8",
    "pcm_f32le",
    "pcm_f64le",
    *(f"pcm_s{bits}{end}" for bits in (16, 24, 32) for end in ("le", "be")),
}
# FFmpeg would also put PCM and Vorbis in MP4, but few programs could play them.
_HELD = {
    "mp4": _EVERYWHERE | {"flac", "opus"},
    "mov": _EVERYWHERE | _PCM | {"pcm_f32be", "pcm_f64be", "pcm_alaw", "pcm_mulaw"},
    "matroska": _EVERYWHERE | _PCM | {"flac", "opus", "vorbis", "truehd", "tta", "wavpack"},
}
_PCM_OF_SAMPLE_FORMAT = {"u8": "s16", "s16": "s16", "s32": "s24", "s64": "f64", "flt": "f32", "dbl": "f64"}
_FLAC_MAX_CHANNELS = 8
_PREROLL_SECONDS = Fraction(2, 25)  # what Opus needs to settle, and more than the others do


class Span(NamedTuple):
    """Times on the source's clock."""

    origin_seconds: Fraction
    """What becomes time zero."""
    start_seconds: Fraction | None
    """None keeps all there is, as does the next."""
    end_seconds: Fraction | None


def usable_tracks(source: InputContainer) -> list[AudioStream]:
    return [
        stream
        for stream in source.streams.audio
        if stream.codec_context and stream.codec_context.sample_rate and stream.codec_context.format
    ]


def sound_start_seconds(source: InputContainer) -> Fraction | None:
    """When the first track starts. What lies before zero is an encoder's priming."""
    starts = [max(0, track.start_time or 0) * fraction_of(track.time_base) for track in usable_tracks(source)]
    return min(starts, default=None)


class _Copy:
    """Whole packets, bit for bit."""

    def __init__(self, source: AudioStream, output: OutputContainer, span: Span) -> None:
        self.stream = output.add_stream_from_template(source)
        self._rate = source.codec_context.sample_rate
        self.stream.time_base = Fraction(1, self._rate)
        self._packet_samples = source.codec_context.frame_size
        self._tick_samples = fraction_of(source.time_base) * self._rate
        self._origin = round(span.origin_seconds * self._rate)
        self._end = None if span.end_seconds is None else round(span.end_seconds * self._rate)
        self._start = None
        if span.start_seconds is not None:
            # An edit list hides the packets that prime the decoder. Matroska has none.
            preroll_seconds = 0 if output.format.name == "matroska" else _PREROLL_SECONDS
            self._start = round((span.start_seconds - preroll_seconds) * self._rate)
        self._last: int | None = None
        self._next = self._jump = 0
        self.is_done = False

    def carry(self, packet: Packet[Any]) -> list[Packet[Any]]:
        if not packet.size:
            return []
        start = self._next if packet.pts is None else round(packet.pts * self._tick_samples) + self._jump
        samples = round((packet.duration or 0) * self._tick_samples)
        if abs(samples - self._packet_samples) < self._tick_samples:
            samples = self._packet_samples
        if self._last is not None:
            if start <= self._last - self._tick_samples:  # the clock jumped back, and the picture ran on
                self._jump += self._next - start
                start = self._next
            elif abs(start - self._next) <= self._tick_samples:  # rounded to a coarse clock
                start = self._next
            start = max(start, self._last + 1)
        self._last, self._next = start, start + samples
        self.is_done = self._end is not None and start >= self._end
        if self.is_done or (self._start is not None and start < self._start):
            return []
        packet.stream, packet.time_base = self.stream, Fraction(1, self._rate)
        packet.pts = packet.dts = start - self._origin
        packet.duration = samples if self._end is None else min(samples, self._end - start)
        return [packet]


class _Convert:
    """Decoded, cut to the sample, and encoded without loss."""

    def __init__(self, source: AudioStream, output: OutputContainer, span: Span, encoder: str) -> None:
        self._decoder, self._span = source.codec_context, span
        self._rate = self._decoder.sample_rate
        stream = output.add_stream(encoder, self._rate, time_base=Fraction(1, self._rate))
        assert isinstance(stream, AudioStream)
        self.stream = stream
        layout = self._decoder.layout
        if layout.nb_channels <= 2:
            layout = av.AudioLayout(("mono", "stereo")[layout.nb_channels - 1])
        stream.codec_context.layout = layout
        if encoder in ("alac", "flac"):
            width = "s16" if self._decoder.format.bits <= 16 else "s32"
            stream.codec_context.format = av.AudioFormat(width + ("p" if encoder == "alac" else ""))
        self._graph: Graph | None = None
        self.is_done = False

    def carry(self, packet: Packet[Any]) -> list[Packet[Any]]:
        if self.is_done:
            return []
        packets = []
        for frame in self._decoder.decode(packet):
            self._graph = self._graph or self._trimmer(frame)
            packets += self._filter(self._graph, frame)
        if self._graph and not packet.size:
            packets += self._filter(self._graph, None)
        return packets

    def _trimmer(self, frame: AudioFrame) -> Graph:
        limits = {"start_pts": self._span.start_seconds, "end_pts": self._span.end_seconds}
        graph = Graph()
        graph.link_nodes(
            graph.add_abuffer(
                sample_rate=frame.rate, format=frame.format, layout=frame.layout, time_base=frame.time_base
            ),
            graph.add("aresample", "async=1"),  # counts samples, and fills only true gaps with silence
            graph.add(
                "atrim",
                **{name: str(round(at * self._rate)) for name, at in limits.items() if at is not None},
            ),
            graph.add("abuffersink"),
        ).configure()
        return graph

    def _filter(self, graph: Graph, frame: AudioFrame | None) -> list[Packet[Any]]:
        packets: list[Packet[Any]] = []
        if not self.is_done:
            graph.push(frame)
        while not self.is_done:
            try:
                cut = graph.pull()
            except av.BlockingIOError:
                break
            except av.EOFError:
                self.is_done = True
                packets += self.stream.encode(None)
            else:
                assert isinstance(cut, AudioFrame)
                cut.pts = (cut.pts or 0) - round(self._span.origin_seconds * self._rate)
                packets += self.stream.encode(cut)
        return packets


def _encoder_for(source: AudioStream, muxer: str) -> str:
    decoder = source.codec_context
    if muxer == "mp4" and decoder.layout.nb_channels <= _FLAC_MAX_CHANNELS:
        return "alac" if decoder.layout.nb_channels <= 2 else "flac"  # ALAC knows few surround layouts
    return f"pcm_{_PCM_OF_SAMPLE_FORMAT[decoder.format.packed.name]}le"


class Sound:
    """Adds a track to `output` for each one of `source`, and gives their packets."""

    def __init__(self, path: Path, source: InputContainer, output: OutputContainer, span: Span, note: Note) -> None:
        self._path, self._source = path, source
        self._tracks: dict[int, _Copy | _Convert] = {}
        muxer, usable = output.format.name, usable_tracks(source)
        is_cut = span.start_seconds is not None or span.end_seconds is not None
        for stream in source.streams.audio:
            if stream not in usable:
                note(f"{path}: {track_name(stream)} cannot be decoded, and is dropped")
                continue
            codec = stream.codec_context.codec.canonical_name
            track: _Copy | _Convert
            if codec not in _HELD[muxer]:
                encoder = _encoder_for(stream, muxer)
                is_deep = stream.codec_context.format.name.startswith(("flt", "dbl")) or "s32" in codec
                depth = " of 24 bits" if is_deep and encoder in ("alac", "flac") else ""
                note(f"{path}: {track_name(stream)} does not fit the container, and becomes {encoder}{depth}")
                track = _Convert(stream, output, span, encoder)
            elif is_cut and codec.startswith(("pcm_", "flac", "alac")):
                track = _Convert(stream, output, span, codec)
            else:
                track = _Copy(stream, output, span)
            track.stream.disposition = stream.disposition
            track.stream.metadata.update(
                {key: value for key, value in stream.metadata.items() if key in ("language", "title")}
            )
            self._tracks[stream.index] = track

    def packets(self) -> Iterator[Packet[Any]]:
        streams = [self._source.streams[index] for index in self._tracks]
        if not streams:
            return
        keep_only(self._source, streams)
        with blaming(self._path):
            for packet in self._source.demux(streams):
                yield from self._tracks[packet.stream.index].carry(packet)
                if all(track.is_done for track in self._tracks.values()):
                    return
