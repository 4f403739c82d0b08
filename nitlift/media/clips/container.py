"""Opening a clip as a local file and nothing else, and naming the tracks in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.packet import Packet
from av.stream import Discard, Disposition, Stream
from av.video.stream import VideoStream

from nitlift.errors import Error, InputError
from nitlift.media.clips.tracks.geotags import is_geotag

# Playlists, scripts and image patterns are left out: their demuxers open further files and addresses.
_DEMUXERS = "mov,matroska,mxf,mpegts,mpeg,avi,asf,flv,ogg,nut,dv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo"
_HEIF_BRANDS = ("heic", "heix", "mif1", "avif")


def file_url(path: Path) -> str:
    """A name in which FFmpeg cannot take a colon for the end of a protocol."""
    return f"file:{path.absolute()}"


def damaged(path: Path, detail: str) -> InputError:
    return InputError(f"{path} is truncated or corrupt: {detail}")


def open_container(path: Path, options: dict[str, str]) -> InputContainer:
    # PyAV 19 always forgives tags that are not UTF-8, and no longer takes the option. Python 3.11 has only PyAV 18.
    forgiving: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    container: InputContainer = av.open(file_url(path), "r", container_options=options, **forgiving)
    return container


def fraction_of(rational: Any) -> Fraction:
    """One of PyAV's, or 1 if that is unset."""
    return Fraction(rational.numerator, rational.denominator) if rational else Fraction(1)


def open_clip(path: Path) -> InputContainer:
    options = {"protocol_whitelist": "file", "format_whitelist": _DEMUXERS}
    try:
        return open_container(path, options)
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a clip, or is truncated or corrupt") from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report what FFmpeg raises in the block as a fault of this input."""
    try:
        yield
    except av.FFmpegError as error:
        raise damaged(path, str(error.strerror).lower()) from error


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Report what FFmpeg raises in the block as a failure to write this output."""
    try:
        yield
    except av.FFmpegError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The clip and its picture track, with the demuxer told to pass over the rest."""
    with open_clip(path) as container, blaming(path):
        video = main_video(container)
        if video is None:
            raise InputError(f"{path} holds no video")
        if video.codec_context is None:
            raise InputError(f"{path}: there is no decoder for its video codec")
        is_heif = container.metadata.get("major_brand") in _HEIF_BRANDS
        if is_heif and list(map(size_of, container.streams.video)).count(size_of(video)) > 1:
            raise InputError(f"{path} is a still made of tiles, which nitlift cannot join; export it as PNG or TIFF")
        keep_only(container, [video])
        yield container, video


def size_of(video: VideoStream) -> tuple[int, int]:
    return (video.codec_context.width, video.codec_context.height) if video.codec_context else (0, 0)


def copy_video_track(template: VideoStream, output: OutputContainer) -> VideoStream:
    video = output.add_stream_from_template(template, opaque=True)
    video.codec_context.sample_aspect_ratio = fraction_of(template.sample_aspect_ratio)
    if output.format.name in ("mov", "mp4"):
        is_hevc = template.codec_context.name == "hevc"
        video.codec_context.codec_tag = "hvc1" if is_hevc else template.codec_context.codec_tag
    return video


def keep_only(container: InputContainer, wanted: Sequence[Stream]) -> None:
    for stream in container.streams:
        if stream not in wanted:
            stream.discard = Discard.all


def demux_only(container: InputContainer, wanted: Sequence[Stream]) -> Iterator[Packet[Any]]:
    """Nothing if none is wanted, where PyAV would give every track."""
    if wanted:
        keep_only(container, wanted)
        yield from container.demux(*wanted)


def container_kind(container: InputContainer) -> str:
    """The demuxer's first name: "mov" covers MP4, and "matroska" WebM."""
    return container.format.name.split(",")[0]


def main_video(container: InputContainer) -> VideoStream | None:
    covers = Disposition.attached_pic | Disposition.timed_thumbnails
    return next((stream for stream in container.streams.video if not stream.disposition & covers), None)


def codec_name(stream: Stream) -> str | None:
    """None if there is no decoder for it."""
    return stream.codec_context.codec.canonical_name if stream.codec_context else None


def track_name(stream: Stream) -> str:
    codec = codec_name(stream)
    details = ", ".join(detail for detail in (codec, stream.language) if detail not in (None, "und") and detail)
    return f"{stream.type} track {stream.index}" + (f" ({details})" if details else "")


def side_tracks(container: InputContainer) -> list[Stream]:
    """All but the picture, the sound, and the tracks that hold a timecode or QuickTime's chapters."""
    video = main_video(container)
    return [
        stream
        for stream in container.streams
        if stream is not video
        and stream.type != "audio"
        and not (stream.type == "data" and "timecode" in stream.metadata)
        and not (stream.type == "data" and getattr(stream, "name", None) == "bin_data" and container.chapters())
    ]


def tag_named(tag_sets: list[dict[str, str]], name: str) -> str | None:
    """The first value under that name, which Matroska spells in capitals."""
    return next((value for tags in tag_sets for key, value in tags.items() if key.lower() == name), None)


def packet_of(data: bytes) -> Packet[Any]:
    packet: Packet[Any] = Packet(len(data))  # allocated by FFmpeg, with the padding that it expects
    packet.update(data)
    return packet


def labels_of(track: Stream) -> dict[str, str]:
    """Its language and title, which QuickTime calls its name."""
    labels = {"language": track.language, "title": track.metadata.get("title") or track.metadata.get("name")}
    return {key: value for key, value in labels.items() if value and value != "und" and not is_geotag(key, value)}


def copy_labels(source: Stream, track: Stream) -> None:
    track.disposition = source.disposition
    track.metadata.update(labels_of(source))
