"""A clip as a source of frames."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from av.sidedata.sidedata import SideDataContainer, Type
from av.video.frame import VideoFrame

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.errors import InputError
from nitlift.kernels.ycbcr_kernels import planes_to_rgb
from nitlift.limits import check_picture_size
from nitlift.media.clips.colour_tags import Tags, chroma_siting, luma_weights, matroska_header, tagged_space
from nitlift.media.clips.container import (
    blaming,
    codec_name,
    container_kind,
    damaged,
    open_clip,
    open_video,
    side_tracks,
    tag_named,
    track_name,
)
from nitlift.media.clips.decoding.decode import Decoder
from nitlift.media.clips.decoding.framing import Crop, read_framing, stereo_mode
from nitlift.media.clips.decoding.index import ClipIndex, index_clip
from nitlift.media.clips.decoding.integrity import STATES_ITS_LENGTH, is_whole
from nitlift.media.clips.decoding.orientation import Orientation
from nitlift.media.clips.interlace import flagged_order
from nitlift.media.clips.pixels import is_ycbcr, split_alpha, to_planar
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.clips.tracks.captions import TRACK_CODEC, read_track
from nitlift.media.file_rules import choose_readings
from nitlift.media.frame import FieldOrder, Frame, InputSpace, Note, Readings, shape_of

_HEADER_ORDERS: dict[int, FieldOrder] = {2: "top", 3: "bottom", 4: "top", 5: "bottom"}  # AVFieldOrder
_FLAG_SAMPLES = 16


class ClipSource:
    """Upright frames as they are stored, numbered from 0. `space` stands in for the transfer and primaries tags.

    Opening may read the whole file. The `index` of an earlier opening saves that.
    """

    other_tracks: list[str]
    """Names for the audio and all else that is not picture or timecode."""
    crop: Crop | None
    """What the container says of the upright picture. It is not applied."""
    stored_size: tuple[int, int]
    """The width and height of its first frame, before any rotation."""
    kept: dict[int, Frame]
    """Progressive frames that one reader has decoded for another, by number."""

    def __init__(self, path: Path, note: Note, space: InputSpace | None = None, index: ClipIndex | None = None) -> None:
        self._path, self.note, self._space = path, note, space
        self.kept = {}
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
            in_matroska = matroska_header(video)
            self._siting = chroma_siting(in_matroska)
            crop, stored_aspect = read_framing(path, kind, video, in_matroska)
            self.other_tracks = list(map(track_name, (*container.streams.audio, *side_tracks(container))))
            self.other_tracks += ["chapters"] * bool(container.chapters())
            has_caption_track = TRACK_CODEC in map(codec_name, container.streams.subtitles)
            # These flag each frame, and their headers may say interlaced of film with pulldown flags.
            self._stated_order = (
                None if header.name in ("mpeg2video", "h264") else _HEADER_ORDERS.get(header.field_order)
            )
            self._may_switch = header.name == "mpeg2video" or kind == "mpegts"
            tag_sets = [
                video.metadata,
                container.metadata,
                *(data.metadata for data in container.streams.data),
            ]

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
        self.stored_size, self._first_order = (first.width, first.height), flagged_order(first)
        self.crop = crop and crop.upright(self._orientation, *self.stored_size)
        self.stereo_mode, self.is_spherical = stereo_mode(first), Type.SPHERICAL in first.side_data
        self._captions: dict[int, bytes] = {}
        if has_caption_track:
            with open_clip(path) as container, blaming(path):
                self._captions = read_track(container, self.seconds(0), self.rate)
        label = tag_named([*tag_sets, first.metadata], "timecode")
        self.timecode = parse_timecode(label, self.rate) if label else None
        if label and not self.timecode and round(self.rate) == 24:  # film with pulldown flags has its video's labels
            self.timecode = (in_video := parse_timecode(label, Fraction(30))) and in_video.scaled(Fraction(4, 5))
        if label and not self.timecode:
            note(f"{path}: timecode {label!r} does not fit the frame rate, and is dropped")

    @cached_property
    def field_order(self) -> FieldOrder | None:
        """By its flags. A broadcast or a DVD may start with progressive frames, so further keyframes are asked."""
        if self._first_order or not self._may_switch:
            return self._first_order or self._stated_order
        keyframes = self.index.entries["number"].tolist()
        # Damage stops only the jobs that need that frame.
        with closing(self.decoder()) as decoder, suppress(InputError), blaming(self._path):
            orders = (flagged_order(decoder.picture(n)) for n in keyframes[:: len(keyframes) // _FLAG_SAMPLES + 1])
            return next(filter(None, orders), None)
        return None

    @property
    def is_upright(self) -> bool:
        """Whether its rows are stored as they are shown."""
        return not self._orientation.transposed and -2 not in self._orientation.flipped_axes

    @property
    def is_evenly_timed(self) -> bool:
        return self.index.timing.ticks is None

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

    def read_planes(self, numbers: Sequence[int]) -> Iterator[Frame]:
        """As `read`, but a picture that is stored upright in Y'CbCr stays so."""
        if numbers and not (numbers[0] in self.numbers and numbers[-1] in self.numbers):
            raise InputError(f"{self._path} has only frames 0-{self.numbers[-1]}")
        with closing(self.decoder()) as decoder, blaming(self._path):
            for number in numbers:
                yield self.frame(number, decoder.picture(number))

    def decoder(self) -> Decoder:
        return Decoder(self._path, self.index)

    def frame(self, number: int, decoded: VideoFrame, picture: VideoFrame | None = None) -> Frame:
        """With the pixels of a planar `picture` that was made from it, if one is given."""
        check_picture_size(self._path, decoded.width, decoded.height)
        tags = Tags.of(decoded).completed_by(self._container_tags)
        readings, picture = self._readings(tags), picture or to_planar(decoded)
        if (decoded.width, decoded.height) != self.stored_size:
            self.note("{} changes size midway, and is scaled to its first, {}x{}".format(self._path, *self.stored_size))
            picture = picture.reformat(*self.stored_size, interpolation="BICUBIC")
        # `decoded.side_data` would make a reference cycle, and the frame's memory would wait for the collector.
        captions = SideDataContainer(decoded).get(Type.A53_CC)  # type: ignore[call-arg]
        seconds, duration_seconds = self.index.timing.times(number)
        pixels, alpha = split_alpha(
            picture,
            tags.range,
            self._siting,
            lambda: luma_weights(self._path, tags, decoded.width, decoded.height, readings.hdr is not None),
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
            timecode=self.timecode.after(number) if self.timecode else None,
            seconds=seconds,
            duration_seconds=duration_seconds,
            hdr_space=readings.hdr,
            stored=stored,
            captions=self._captions.get(number, b"") if captions is None else bytes(captions),
        )

    def _readings(self, tags: Tags) -> Readings:
        return choose_readings(
            self._path, self._space, lambda _: Readings.of(tagged_space(self._path, tags)), self.note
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
