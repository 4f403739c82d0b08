"""A clip as a source of frames."""

from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path

from av.sidedata.sidedata import Type

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.errors import InputError
from nitlift.kernels.ycbcr import planes_to_rgb
from nitlift.limits import check_picture_size
from nitlift.media.clips.container import (
    blaming,
    container_kind,
    damaged,
    fraction_of,
    open_video,
    side_track_names,
    track_name,
)
from nitlift.media.clips.decode import Decoder
from nitlift.media.clips.index import ClipIndex, index_clip
from nitlift.media.clips.integrity import STATES_ITS_LENGTH, is_whole
from nitlift.media.clips.orientation import Orientation
from nitlift.media.clips.pixels import deinterlace, is_ycbcr, split_alpha, to_planar
from nitlift.media.clips.tags import Tags, chroma_siting, luma_weights, tagged_space
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.file_rules import choose_readings
from nitlift.media.frame import Frame, Note, Readings, Space, shape_of


class ClipSource:
    """Upright, progressive frames, numbered from 0. `space` stands in for the transfer and primaries tags.

    Opening may read the whole file. The `index` of an earlier opening saves that.
    """

    other_tracks: list[str]
    """Names for the audio and all else that is not picture or timecode."""

    def __init__(self, path: Path, note: Note, space: Space | None = None, index: ClipIndex | None = None) -> None:
        self._path, self._note, self._space = path, note, space
        _check_file(path)
        self.file_bytes = path.stat().st_size
        with open_video(path) as (container, video):
            kind, header = container_kind(container), video.codec_context
            with path.open("rb") as file:
                if index is None and not is_whole(file, kind):
                    raise damaged(path, "its container is incomplete or damaged")
            if not header.width or not header.format:
                raise damaged(path, "no frame decodes")
            check_picture_size(path, header.width, header.height)
            self._container_tags = Tags.of(header)
            self._siting = chroma_siting(video)
            stored_aspect = fraction_of(video.sample_aspect_ratio)
            self.other_tracks = [*map(track_name, container.streams.audio), *side_track_names(container)]
            tag_sets = [
                video.metadata,
                container.metadata,
                *(data.metadata for data in container.streams.data),
            ]
            if _tag([video.metadata], "alpha_mode") == "1" and header.name in ("vp8", "vp9"):
                note(f"{path}: the alpha of VP8 and VP9 is not read")

        self.index = index or index_clip(path)
        if count := self.index.undecodable_count:
            note(f"{path} starts between keyframes: {count} frames at its head cannot be decoded")
        with closing(Decoder(path, self.index)) as decoder:
            first = decoder.picture(0)
            if kind not in STATES_ITS_LENGTH:
                decoder.picture(self.numbers[-1])  # only its last frames show where such a file was cut

        tags = Tags.of(first).completed_by(self._container_tags)
        is_hdr = self._readings(tags).hdr is not None
        if is_ycbcr(first.format):
            luma_weights(path, tags, first.width, first.height, is_hdr)
        self._orientation = Orientation.of(first)
        if not self._orientation.is_exact:
            note(f"{path}: its rotation is rounded to a right angle")
        self._pixel_aspect = 1 / stored_aspect if self._orientation.transposed else stored_aspect
        if Type.A53_CC in first.side_data:
            note(f"{path}: its closed captions are dropped")
        label = _tag([*tag_sets, first.metadata], "timecode")
        self._timecode = parse_timecode(label, self.rate) if label else None
        if label and not self._timecode:
            note(f"{path}: timecode {label!r} does not fit the frame rate, and is dropped")

    @property
    def numbers(self) -> range:
        return range(self.index.frame_count)

    @property
    def rate(self) -> Fraction:
        """Frames a second: the usual rate, where it varies."""
        return self.index.timing.rate

    @property
    def paths(self) -> list[Path]:
        return [self._path]

    def seconds(self, number: int) -> Fraction:
        """When a frame is shown. One past the last gives the end of the clip."""
        return self.index.timing.seconds(number)

    def read(self, numbers: range) -> Iterator[Frame]:
        return (frame.with_signal() for frame in self.read_planes(numbers))

    def read_planes(self, numbers: range) -> Iterator[Frame]:
        """As `read`, but a picture that is stored upright in Y'CbCr stays so."""
        if numbers and not (numbers[0] in self.numbers and numbers[-1] in self.numbers):
            raise InputError(f"{self._path} has only frames 0-{self.numbers[-1]}")
        with closing(Decoder(self._path, self.index)) as decoder, blaming(self._path):
            for number in numbers:
                yield self._frame(decoder, number)

    def _frame(self, decoder: Decoder, number: int) -> Frame:
        decoded = decoder.picture(number)
        check_picture_size(self._path, decoded.width, decoded.height)
        tags = Tags.of(decoded).completed_by(self._container_tags)
        readings, picture = self._readings(tags), to_planar(decoded)
        if decoded.interlaced_frame:
            self._note(f"{self._path} is interlaced, and is deinterlaced to one frame for each pair of fields")
            before, after = (
                to_planar(decoder.picture(near)) if near in self.numbers else None for near in (number - 1, number + 1)
            )
            picture = deinterlace(before, picture, after)
        pixels, alpha = split_alpha(
            picture,
            tags.range,
            self._siting,
            lambda: luma_weights(self._path, tags, picture.width, picture.height, readings.hdr is not None),
        )
        stored = None
        if not isinstance(pixels, YCbCrPicture):
            signal = self._orientation.upright(pixels)
        elif self._orientation.transposed or self._orientation.flipped_axes:
            signal = self._orientation.upright(planes_to_rgb(*pixels))
        else:
            signal, stored = shape_of(pixels), pixels
        return Frame(
            number,
            signal,
            readings.sdr,
            alpha=None if alpha is None else self._orientation.upright(alpha),
            pixel_aspect=self._pixel_aspect,
            timecode=self._timecode.after(number) if self._timecode else None,
            seconds=self.seconds(number),
            duration_seconds=self.seconds(number + 1) - self.seconds(number),
            hdr_space=readings.hdr,
            stored=stored,
        )

    def _readings(self, tags: Tags) -> Readings:
        return choose_readings(
            self._path, self._space, lambda _: Readings.of(tagged_space(self._path, tags)), self._note
        )


def _check_file(path: Path) -> None:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path} is empty")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _tag(tag_sets: list[dict[str, str]], name: str) -> str | None:
    """The first value under that name, which Matroska spells in capitals."""
    return next((value for tags in tag_sets for key, value in tags.items() if key.lower() == name), None)
