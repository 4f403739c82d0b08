"""A clip as a source of frames."""

from collections.abc import Iterator, Sequence, Sized
from contextlib import closing, suppress
from fractions import Fraction
from functools import cache, cached_property
from pathlib import Path

from av.sidedata.sidedata import SideDataContainer, Type
from av.video.frame import VideoFrame

from nitlift.colour.sdr import REC709
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.errors import InputError
from nitlift.kernels.ycbcr_kernels import planes_to_rgb
from nitlift.limits import check_picture_size
from nitlift.media.cadence import Cadence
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
from nitlift.media.clips.decoding.clip_cadence import RATIOS, ClipCadence, choose_cadence
from nitlift.media.clips.decoding.decode import Decoder
from nitlift.media.clips.decoding.framing import Crop, read_framing, stereo_mode
from nitlift.media.clips.decoding.index import ClipIndex, index_clip
from nitlift.media.clips.decoding.integrity import STATES_ITS_LENGTH, is_whole
from nitlift.media.clips.decoding.orientation import Orientation
from nitlift.media.clips.decoding.saved_index import save_index
from nitlift.media.clips.interlace import flagged_order
from nitlift.media.clips.pixels import is_ycbcr, split_alpha, to_planar
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.clips.tracks.captions import TRACK_CODEC, read_track
from nitlift.media.digests import piece_digest, pieces_of, sampled_clip_digest
from nitlift.media.file_rules import choose_readings
from nitlift.media.frame import FieldOrder, Frame, InputSpace, Metadata, Note, Readings
from nitlift.media.frame_source import SamplingStep, Source
from nitlift.media.pattern import Pattern

_HEADER_ORDERS: dict[int, FieldOrder] = {2: "top", 3: "bottom", 4: "top", 5: "bottom"}  # AVFieldOrder
_FLAG_SAMPLES, _FEW_FRAMES = 16, 8
_TINY_PIXELS = 128 * 128


class ClipSource(Source):
    """Upright frames as they are stored, numbered from 0. `space` stands in for the transfer and primaries tags.

    Opening may read the whole file. The `index` of an earlier opening saves that.
    """

    other_tracks: list[str]
    """Names for the audio and all else that is not picture or timecode."""
    crop: Crop | None
    """What the container says of the upright picture. It is not applied."""
    rate: Fraction
    """The usual rate, where it varies."""
    has_own_times = True

    def __init__(self, path: Path, note: Note, space: InputSpace | None = None, index: ClipIndex | None = None) -> None:
        self.file, self._note, self._space = path, note, space
        self.pattern = Pattern(path.parent, f"{path.stem}.", 6, path.suffix)
        self._sampled_digest, self._piece_digest = cache(sampled_clip_digest), cache(piece_digest)
        _check_file(path)
        self._file_bytes = path.stat().st_size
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
            tag_sets = [video.metadata, container.metadata, *(data.metadata for data in container.streams.data)]

        self.index = index or index_clip(path)
        self.numbers, self.rate = range(self.index.frame_count), self.index.timing.rate
        if count := self.index.undecodable_count:
            note(f"{path} starts between keyframes: {count} frames at its head cannot be decoded")
        with closing(Decoder(path, self.index)) as decoder:
            first = self._first = decoder.picture(0)
            if kind not in STATES_ITS_LENGTH:
                decoder.picture(self.numbers[-1])  # only its last frames show where such a file was cut

        tags = Tags.of(first).completed_by(self._container_tags)
        readings = self._readings(tags)
        if is_ycbcr(first.format):
            luma_weights(path, tags, first.width, first.height, readings.hdr is not None)
        self._orientation = Orientation.of(first)
        if not self._orientation.is_exact:
            note(f"{path}: its rotation is rounded to a right angle")
        self._pixel_aspect = 1 / stored_aspect if self._orientation.transposed else stored_aspect
        self._stored_size, self._first_order = (first.width, first.height), flagged_order(first)
        self.crop = crop and crop.upright(self._orientation, *self._stored_size)
        self.stereo_mode, self.is_spherical = stereo_mode(first), Type.SPHERICAL in first.side_data
        framing = ["the crop"] * bool(self.crop) + ["the stereo layout"] * bool(self.stereo_mode)
        self.lost_in_stills, self.frame_pixels = [*self.other_tracks, *framing], first.width * first.height
        self.is_tiny = self.frame_pixels <= _TINY_PIXELS
        if is_ycbcr(first.format) and not self._orientation.moves_pixels and readings.sdr == REC709:
            self.rec709_shape = first.height, first.width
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
        with closing(self.decoder()) as decoder, suppress(InputError), blaming(self.file):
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
    def clip(self) -> "ClipSource":  # type: ignore[override]
        return self

    def path(self, number: int) -> Path:
        return self.file

    def files(self) -> Iterator[Path]:
        yield self.file

    def seconds(self, number: int) -> Fraction:
        """When a frame is shown. One past the last gives the end of the clip."""
        return self.index.timing.seconds(number)

    def read(self, numbers: Sequence[int]) -> Iterator[Frame]:
        if numbers and not (numbers[0] in self.numbers and numbers[-1] in self.numbers):
            raise InputError(f"{self.file} has only frames 0-{self.numbers[-1]}")
        with closing(self.decoder(numbers)) as decoder, blaming(self.file):
            for number in numbers:
                yield self.frame_of(number, decoder.picture(number))

    def read_progressive(self, numbers: range, sampling_step: SamplingStep | None = None) -> Iterator[Frame]:
        return (frame.fields[0] for frame in ClipCadence(self).output_frames(numbers))

    def cadence(self, numbers: range, fields: str, note: Note, *, holds_fields: bool) -> Cadence:
        return choose_cadence(self, numbers, fields, note, holds_fields=holds_fields)

    def cadence_giving(self, count: int) -> Cadence | None:
        cadences = (ClipCadence(self, mode) for mode in RATIOS if count != len(self.numbers) and self.field_order)
        return next((cadence for cadence in cadences if len(cadence.numbers) == count), None)

    def sampled_digests(self, numbers: range) -> Iterator[str]:
        yield self._sampled_digest(self.file)

    def whole_digests(self, numbers: range, near: range) -> Iterator[str]:
        own, nearby = (pieces_of(self.index.byte_span(frames, self._file_bytes)) for frames in (numbers, near))
        return (self._piece_digest(self.file, piece, is_whole=piece in own) for piece in nearby)

    def save_index(self, path: Path) -> None:
        save_index(self.index, path)

    def decoder(self, wanted: Sized = ()) -> Decoder:
        """Threads would only delay the first of a few frames that are `wanted`."""
        works_ahead = len(wanted) > _FEW_FRAMES and not self.is_tiny
        return Decoder(self.file, self.index, works_ahead=works_ahead, first=self._first if len(wanted) == 1 else None)

    def frame_of(self, number: int, decoded: VideoFrame, picture: VideoFrame | None = None) -> Frame:
        """With the pixels of a planar `picture` that was made from it, if one is given."""
        check_picture_size(self.file, decoded.width, decoded.height)
        tags = Tags.of(decoded).completed_by(self._container_tags)
        readings, picture = self._readings(tags), picture or to_planar(decoded)
        if (decoded.width, decoded.height) != self._stored_size:
            self._note(
                "{} changes size midway, and is scaled to its first, {}x{}".format(self.file, *self._stored_size)
            )
            picture = picture.reformat(*self._stored_size, interpolation="BICUBIC")
        # `decoded.side_data` would make a reference cycle, and the frame's memory would wait for the collector.
        captions = SideDataContainer(decoded).get(Type.A53_CC)  # type: ignore[call-arg]
        pixels, alpha = split_alpha(
            picture,
            tags.range,
            self._siting,
            lambda: luma_weights(self.file, tags, decoded.width, decoded.height, readings.hdr is not None),
        )
        if self._orientation.moves_pixels:
            pixels = self._orientation.upright(planes_to_rgb(*pixels) if isinstance(pixels, YCbCrPicture) else pixels)
        metadata = Metadata(
            self._pixel_aspect,
            timecode=self.timecode.after(number) if self.timecode else None,
            captions=self._captions.get(number, b"") if captions is None else bytes(captions),
        )
        alpha = None if alpha is None else self._orientation.upright(alpha)
        return Frame(number, pixels, readings, alpha, metadata=metadata)

    def _readings(self, tags: Tags) -> Readings:
        return choose_readings(self.file, self._space, lambda _: Readings.of(tagged_space(self.file, tags)), self._note)


def _check_file(path: Path) -> None:
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path} is empty")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
