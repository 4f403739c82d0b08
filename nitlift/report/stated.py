"""What a file says about itself, apart from its pixels."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from av.sidedata.sidedata import Type

from nitlift.errors import InputError
from nitlift.media.clips import ClipSource
from nitlift.media.clips.colour_tags import Tags
from nitlift.media.clips.container import blaming, main_video, open_container, open_video
from nitlift.media.clips.packets import video_packets
from nitlift.media.clips.pixels import is_ycbcr
from nitlift.media.frame import LightLevels, Readings
from nitlift.media.frame_source import FrameReader
from nitlift.media.hdr10plus import Statistics, json_beside, read_json
from nitlift.media.stills import png
from nitlift.media.stills.read import JPEG_SUFFIXES
from nitlift.render.sources.inputs import open_sources

_LUMINANCE_UNITS = 10000  # to a nit, in PNG


@dataclass(frozen=True)
class Statement:
    """What one place in a file says: the stream, the container, or a still's header."""

    place: str
    tags: Tags | None
    light_levels: LightLevels | None
    mastering_peak_nits: float | None


@dataclass(frozen=True)
class Stated:
    readings: Readings
    """What the tags make of the file, whatever space it was read in."""
    statements: list[Statement]
    is_clip: bool = False
    is_ycbcr: bool = False
    bits: int | None = None
    rings: bool = False
    """Whether its codec is one for distribution, whose decoded pixels may stray far from those that were encoded."""
    hdr10plus: Sequence[Statistics | None] = ()
    """For each frame of the source, from its stream or from the JSON beside it. Empty if there is none."""

    @property
    def is_lossy(self) -> bool:
        """Whether coding may have taken the edges of pure colours out of gamut."""
        return self.is_clip or self.rings

    @property
    def max_cll(self) -> int:
        """The highest that it states, or 0."""
        return max((each.light_levels.max_cll for each in self.statements if each.light_levels), default=0)


def read_stated(source: FrameReader, number: int, *, space_was_named: bool) -> Stated:
    """A source that was told its space has to be opened again to say what its tags are."""
    path = source.path(number)
    try:
        plain, at = (
            (open_sources(path, lambda line: None, prefer_hdr=True)[0], 0) if space_was_named else (source, number)
        )
        readings = plain.frame(at).readings
    except InputError:  # tags that nitlift cannot use
        readings = Readings(None, None)
    stated = _of_clip(source.clip, readings) if source.clip else _of_still(path, readings)
    beside = json_beside(source.path(source.numbers[0]), source.path(source.numbers[-1]))
    is_beside = not stated.hdr10plus and os.path.isfile(beside)  # noqa: PTH113 - a name may be too long
    return replace(stated, hdr10plus=read_json(beside)) if is_beside else stated


def _of_clip(clip: ClipSource, readings: Readings) -> Stated:
    path, statements = clip.file, []
    for place, preferred in (("stream", ""), ("container", "content_light_level,mastering_display_metadata")):
        # With no decoder allowed while it opens, FFmpeg cannot overwrite the container's tags with the stream's.
        options = {"protocol_whitelist": "file", "codec_whitelist": "none"}
        with blaming(path), open_container(path, options) as container:
            video = main_video(container)
            assert video
            container_tags, codec = Tags.of(video.codec_context), video.codec_context.codec
            video.codec_context.options = {"side_data_prefer_packet": preferred} if preferred else {}
            first = next(container.decode(video))
            levels, mastering = map(first.side_data.get, (Type.CONTENT_LIGHT_LEVEL, Type.MASTERING_DISPLAY_METADATA))
            # AVContentLightMetadata; and the end of AVMasteringDisplayMetadata: max_luminance, has_luminance.
            peak, scale, _, has_peak = struct.unpack_from("4i", bytes(mastering), 72) if mastering else (0, 0, 0, 0)
            statements.append(
                Statement(
                    place,
                    container_tags if preferred else Tags.of(first).completed_by(container_tags),
                    LightLevels(*struct.unpack_from("2I", bytes(levels))) if levels else None,
                    peak / scale if has_peak and scale else None,
                )
            )
    bits, rings = first.format.components[0].bits, codec.lossy and not codec.intra_only
    hdr10plus = _hdr10plus_in(clip, codec.canonical_name) if codec.canonical_name in ("hevc", "av1") else ()
    return Stated(readings, statements, True, is_ycbcr(first.format), bits, rings, hdr10plus)


def _hdr10plus_in(clip: ClipSource, codec: str) -> list[Statistics | None]:
    """From the packets, since a decoder repeats the last message on frames that have none."""
    found: list[Statistics | None] = [None] * len(clip.numbers)
    with open_video(clip.file) as (container, video):
        for number, packet in zip(clip.index.number_of_packet, video_packets(container, video), strict=False):
            if number >= 0:
                found[number] = Statistics.in_sample(bytes(packet), is_escaped=codec == "hevc")
    return found if any(found) else []


def _of_still(path: Path, readings: Readings) -> Stated:
    with path.open("rb") as file:
        chunks = png.header_chunks(path) if file.read(len(png.SIGNATURE)) == png.SIGNATURE else {}
    levels, mastering = chunks.get(b"cLLI", b""), chunks.get(b"mDCV", b"")
    in_nits = [round(int.from_bytes(part) / _LUMINANCE_UNITS) for part in (levels[:4], levels[4:8], mastering[16:20])]
    header = Statement("header", None, LightLevels(*in_nits[:2]) if levels else None, in_nits[2] or None)
    return Stated(readings, [header], rings=path.suffix.lower() in (*JPEG_SUFFIXES, ".avif", ".jxl"))
