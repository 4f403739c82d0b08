"""Carrying the sound of one clip into another."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.filter import Graph
from av.packet import Packet

from nitlift.errors import InputError
from nitlift.media.clips.container import blaming, codec_name, copy_labels, demux_only, fraction_of, track_name
from nitlift.media.clips.encoding.target import Target
from nitlift.media.frame import Note

_PCM_OF_SAMPLE_FORMAT = {"u8": "s16", "s16": "s16", "s32": "s24", "s64": "f64", "flt": "f32", "dbl": "f64"}
_FLAC_MAX_CHANNELS = 8
_BITS_A_CHANNEL = {"aac": 128_000, "eac3": 128_000}  # a second
_AAC_LAYOUTS = ("3.0", "4.0", "5.0", "5.1", "7.1")  # beyond stereo, those that it has a configuration for
_USUAL_RATE = 48000
_CHOICES = {"mxf": ("copy", "lossless", "pcm", "none"), "mpegts": ("copy", "aac", "eac3", "none")}
_PREROLL_SECONDS = Fraction(2, 25)  # what Opus needs to settle, and more than the others do


class Span(NamedTuple):
    """Times on the source's clock."""

    origin_seconds: Fraction
    """What becomes time zero."""
    start_seconds: Fraction | None
    """None keeps all there is, as does the next."""
    end_seconds: Fraction | None

    def cut(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction] | None:
        """What is left of something that lasts so long, on the output's clock."""
        if (start < self.origin_seconds and end <= self.origin_seconds) or (
            self.end_seconds is not None and start >= self.end_seconds
        ):
            return None
        end = end if self.end_seconds is None else min(end, self.end_seconds)
        return max(start, self.origin_seconds) - self.origin_seconds, end - self.origin_seconds


def usable_tracks(source: InputContainer) -> list[AudioStream]:
    return [
        stream
        for stream in source.streams.audio
        if stream.codec_context and stream.codec_context.sample_rate and stream.codec_context.format
    ]


def _sample_format(usable_track: AudioStream) -> av.AudioFormat:
    sample_format = usable_track.codec_context.format
    assert sample_format
    return sample_format


def channel_names(layout: av.AudioLayout) -> list[str]:
    """Empty if they are unknown."""
    return [] if layout.name.endswith(" channels") else [channel.name for channel in layout.channels]


def sound_seconds(source: InputContainer) -> tuple[Fraction, Fraction] | None:
    """When the first track starts, and when the last ends. What lies before zero is an encoder's priming."""
    if not (tracks := usable_tracks(source)):
        return None
    start = min(max(0, track.start_time or 0) * fraction_of(track.time_base) for track in tracks)
    clip_end = Fraction((source.start_time or 0) + (source.duration or 0), av.time_base)  # Matroska has only this
    ends = (
        ((track.start_time or 0) + track.duration) * fraction_of(track.time_base) if track.duration else clip_end
        for track in tracks
    )
    return start, max(ends)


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
            # An edit list hides the packets that prime the decoder. Only QuickTime and MP4 have one.
            preroll_seconds = _PREROLL_SECONDS if output.format.name in ("mov", "mp4") else 0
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
    """Decoded, cut to the sample, and encoded. MXF has 48 kHz, and exactly as much sound as picture."""

    def __init__(self, source: AudioStream, output: OutputContainer, span: Span, encoder: str) -> None:
        self._decoder, self._span = source.codec_context, span
        self._is_padded, rates = output.format.name == "mxf", av.Codec(encoder, "w").audio_rates
        fits = not self._is_padded and (not rates or self._decoder.sample_rate in rates)
        self._rate = self._decoder.sample_rate if fits else _USUAL_RATE
        stream = output.add_stream(encoder, self._rate, time_base=Fraction(1, self._rate))
        assert isinstance(stream, AudioStream)
        self.stream = stream
        layout = self._decoder.layout
        is_named = " channels" not in layout.name
        if not (encoder.startswith("pcm_") and channel_names(layout)) and layout.nb_channels <= 2:
            layout = av.AudioLayout(("mono", "stereo")[layout.nb_channels - 1])
        elif not is_named and encoder in _BITS_A_CHANNEL and layout.nb_channels <= _FLAC_MAX_CHANNELS:
            layout = av.AudioLayout(f"{layout.nb_channels}c")  # the usual one for so many
        if encoder == "aac":  # which has "side" surrounds only by a configuration that few players read
            layout = av.AudioLayout(layout.name.removesuffix("(side)")) if is_named else layout
        stream.codec_context.layout = layout
        stream.codec_context.bit_rate = _BITS_A_CHANNEL.get(encoder, 0) * layout.nb_channels
        if encoder in ("alac", "flac"):
            width = "s16" if _sample_format(source).bits <= 16 else "s32"
            stream.codec_context.format = av.AudioFormat(width + ("p" if encoder == "alac" else ""))
        stream.codec_context.open()
        self._graph: Graph | None = None
        self._next_pts = 0
        self.is_done = False

    def carry(self, packet: Packet[Any]) -> list[Packet[Any]]:
        if self.is_done:
            return []
        packets = []
        for frame in self._decoder.decode(packet):
            if frame.pts is None:  # only the first of several frames in a packet is timed
                frame.pts, frame.time_base = self._next_pts, packet.time_base
            self._next_pts = frame.pts + round(Fraction(frame.samples, frame.rate) / fraction_of(frame.time_base))
            self._graph = self._graph or self._trimmer(frame)
            packets += self._filter(self._graph, frame)
        if self._graph and not packet.size:
            packets += self._filter(self._graph, None)
        return packets

    def _trimmer(self, frame: AudioFrame) -> Graph:
        limits = {"start_pts": self._span.start_seconds, "end_pts": self._span.end_seconds}
        first = f":first_pts={round(self._span.origin_seconds * frame.rate)}" if self._is_padded else ""
        graph = Graph()
        graph.link_nodes(
            graph.add_abuffer(
                sample_rate=frame.rate, format=frame.format, layout=frame.layout, time_base=frame.time_base
            ),
            graph.add("aresample", f"{self._rate}:async=1{first}"),  # counts samples, and fills only true gaps
            graph.add("apad" if self._is_padded else "anull"),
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


def _encoder_for(source: AudioStream, target: Target, *, is_cut: bool) -> str | None:
    """None if it is copied."""
    decoder, codec, muxer, asked = source.codec_context, codec_name(source) or "", target.wrapper.muxer, target.audio
    if asked not in (choices := _CHOICES.get(muxer, (asked,))):
        raise InputError(f"{target.path.suffix} cannot hold {asked}; give --audio one of {', '.join(choices)}")
    if codec in target.wrapper.sound and (asked in ("copy", "lossless") or codec.partition("_")[0] == asked):
        return codec if is_cut and codec.startswith(("pcm_", "flac", "alac")) else None
    if asked in _BITS_A_CHANNEL:
        return asked
    if muxer == "mpegts":
        return "aac"
    if muxer == "mxf":
        return "pcm_s16le" if _sample_format(source).bits <= 16 else "pcm_s24le"
    channels, layout = decoder.layout.nb_channels, decoder.layout.name.removesuffix("(side)")
    # AAC would take one of any other set of channels for the LFE, and keep only its bass.
    if muxer == "mp4" and asked == "copy" and (channels <= 2 or layout in _AAC_LAYOUTS):
        return "aac"
    if muxer == "mp4" and asked != "pcm" and channels <= _FLAC_MAX_CHANNELS:
        return "alac" if channels <= 2 else "flac"  # ALAC knows few surround layouts
    depth = _PCM_OF_SAMPLE_FORMAT[_sample_format(source).packed.name]
    return "pcm_s24le" if asked == "pcm" and depth.startswith("f") else f"pcm_{depth}le"


class Sound:
    """Adds a track to `output` for each one of `source`, and gives their packets."""

    def __init__(self, source: InputContainer, output: OutputContainer, target: Target, span: Span, note: Note) -> None:
        assert target.original
        self._path = path = target.original.file
        self._source = source
        self._tracks: dict[int, _Copy | _Convert] = {}
        self.originals: list[AudioStream] = []
        usable, is_cut = usable_tracks(source), span.start_seconds is not None or span.end_seconds is not None
        for stream in () if target.audio == "none" else source.streams.audio:
            name = track_name(stream)
            if stream not in usable:
                note(f"{path}: {name} cannot be decoded, and is dropped")
                continue
            decoder, encoder = stream.codec_context, _encoder_for(stream, target, is_cut=is_cut)
            try:
                track = _Convert(stream, output, span, encoder) if encoder else _Copy(stream, output, span)
            except av.FFmpegError as error:
                raise InputError(
                    f"{encoder} cannot hold {name} of {path}, which has {decoder.layout.nb_channels} channels; "
                    "choose another --audio or container"
                ) from error
            if encoder and encoder != codec_name(stream) and target.audio in ("copy", "lossless"):
                is_deep = _sample_format(stream).name.startswith(("flt", "dbl")) or "s32" in decoder.name
                depth = " of 24 bits" if is_deep and encoder in ("alac", "flac") else ""
                hint = "; --audio lossless keeps its quality" * (encoder == "aac" and target.wrapper.muxer == "mp4")
                note(f"{path}: {name} does not fit the container, and becomes {encoder}{depth}{hint}")
            if (rate := track.stream.codec_context.sample_rate) != decoder.sample_rate:
                note(f"{path}: {name} is resampled to {rate} Hz")
            copy_labels(stream, track.stream)
            self._tracks[stream.index] = track
            self.originals.append(stream)

    def packets(self) -> Iterator[Packet[Any]]:
        streams = [self._source.streams[index] for index in self._tracks]
        with blaming(self._path):
            for packet in demux_only(self._source, streams):
                assert packet.stream  # PyAV 18 leaves `stream_index` at 0 in the packets that flush
                yield from self._tracks[packet.stream.index].carry(packet)
                if all(track.is_done for track in self._tracks.values()):
                    return
