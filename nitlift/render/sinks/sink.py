"""The files of a job: their names, their stamps and their writers."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media import clips, stills
from nitlift.media.clips.decoding.clip_cadence import Cadence
from nitlift.media.clips.encoding.clip_writer import placed, write_target
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.clips.encoding.encode import coded_layout, coded_size
from nitlift.media.clips.encoding.frame_times import FrameTimes
from nitlift.media.clips.encoding.pipe import write_pipe
from nitlift.media.clips.encoding.target import Target
from nitlift.media.clips.encoding.wrappers import suffix_of
from nitlift.media.file_options import STANDARD_OUTPUT, FileOptions
from nitlift.media.frame import Frame, LightLevels, Mastering, Note, OutputSpace, Source
from nitlift.media.hdr10plus import Shots, Tally, json_beside
from nitlift.media.stamp import FileStamp
from nitlift.quality.light_levels import LightMeter, measure_light_levels
from nitlift.render.sinks.existing import check_arrival, is_finished
from nitlift.render.sinks.provenance import Provenance
from nitlift.render.sources.inputs import files_of

DEFAULT_RATE = Fraction(24)

Write = Callable[[Frame], None]


@dataclass(frozen=True)
class Delivery:
    """The options that concern the files, not the picture."""

    mastering: Mastering | None
    """None for SDR, which has no `output_space` either."""
    output_space: str | None
    codec: str | None
    rate: Fraction | None
    overwrite: bool
    provenance: Provenance | None = None
    """What the files are stamped with."""
    options: FileOptions = field(default_factory=FileOptions)

    def __post_init__(self) -> None:
        if self.rate is not None and self.rate <= 0:
            raise InputError(f"the rate must be above 0, not {self.rate}")

    @property
    def stamped_by(self) -> Provenance:
        assert self.provenance
        return self.provenance

    @property
    def is_hdr(self) -> bool:
        return self.mastering is not None


@dataclass
class _Frames:
    cadence: Cadence
    numbers: range
    """In the source."""
    space: OutputSpace
    delivery: Delivery
    light_levels: LightLevels | None = field(default=None, kw_only=True)

    @property
    def source(self) -> Source:
        return self.cadence.source

    @property
    def written(self) -> Sequence[int]:
        """The numbers of the pictures that these frames become."""
        return self.cadence.written(self.numbers)

    @property
    def sidecars(self) -> list[Path]:
        """The HDR10+ JSON, if it is written."""
        return [self._json_path] * self.delivery.options.hdr10plus

    @property
    def _json_path(self) -> Path:
        raise NotImplementedError

    def finish(self, note: Note) -> None:
        """For a whole output, once all its frames are written."""
        if not self.sidecars and os.path.exists(self._json_path):  # noqa: PTH110 - a name may be too long
            note(f"{self._json_path} was made for an earlier output, and may not fit this one")

    def _job_digest(self, *encoding: object) -> str:
        """What is at its default is left out, so that older stamps stay good."""
        cadence = {} if self.cadence.mode == "progressive" else {"fields": self.cadence.mode}
        options = self.delivery.options.changed | cadence
        return self.delivery.stamped_by.job([self.space.name, *encoding, *[options] * bool(options)])


@dataclass
class StillsOutput(_Frames):
    names: stills.Pattern | Path

    def path(self, written: int) -> Path:
        return self.names if isinstance(self.names, Path) else self.names.path(written)

    @property
    def paths(self) -> list[Path]:
        return list(map(self.path, self.written))

    @property
    def folder(self) -> Path:
        return self.path(0).parent

    @cached_property
    def job_digest(self) -> str:
        return self._job_digest()

    def stamp(self, written: int) -> FileStamp:
        return self.delivery.stamped_by.stamp(
            self.job_digest, self.source, self.cadence.needed(range(written, written + 1))
        )

    @property
    def sidecar_stamp(self) -> FileStamp:
        return self.stamp(self.written[0])

    @property
    def _json_path(self) -> Path:
        return json_beside(self.path(self.written[0]), self.path(self.written[-1]))

    def finish(self, note: Note) -> None:
        super().finish(note)
        for path in self.sidecars:
            check = partial(check_arrival, self.sidecar_stamp, self.delivery.overwrite)
            Shots(map(Tally.in_header, self.paths)).write_json(path, self.sidecar_stamp, check)

    @contextmanager
    def open(self, note: Note) -> Iterator[Write]:
        source, delivery = self.source, self.delivery
        if isinstance(source, clips.ClipSource):
            framing = ["the crop"] * bool(source.crop) + ["the stereo layout"] * bool(source.stereo_mode)
            if dropped := [*source.other_tracks, *framing]:
                note(f"dropped, as stills cannot hold them: {', '.join(dropped)}")

        def write(frame: Frame) -> None:
            if frame.field_order:
                note(f"each still holds two fields, the {frame.field_order} one first; --fields double parts them")
            if delivery.options.hdr10plus:
                tally = Tally.of(placed(frame.signal, frame.window), self.space, starts_shot=frame.starts_shot)
                frame = replace(frame, look_line=f"{frame.look_line} {tally.line}".lstrip())
            stamp = self.stamp(frame.number) if delivery.provenance else None
            check, depth = partial(check_arrival, stamp, delivery.overwrite), delivery.options.depth
            path = self.path(frame.number)
            stills.write_still(
                path, frame, self.space, delivery.mastering, note, stamp, check, depth, measure_light_levels
            )

        yield write


@dataclass
class ClipOutput(_Frames):
    file: Path
    is_scratch = False

    @property
    def paths(self) -> list[Path]:
        return [] if self.is_piped else [self.file]

    @property
    def sidecars(self) -> list[Path]:
        return [] if self.codec.bitstream or self.is_scratch else super().sidecars

    @property
    def _json_path(self) -> Path:
        return json_beside(self.file, self.file)

    def is_finished(self) -> bool:
        """A clip's statistics come from its render, so a clip that has lost its JSON is not."""
        overwrite, files = self.delivery.overwrite, (self.file, *self.sidecars)
        return False not in [
            path.exists() and is_finished(path, self.stamp, overwrite=overwrite, is_scratch=self.is_scratch)
            for path in files
        ]

    @property
    def is_piped(self) -> bool:
        return suffix_of(self.file) == STANDARD_OUTPUT

    @property
    def folder(self) -> Path:
        return self.file.parent

    @cached_property
    def codec(self) -> Codec:
        return clips.check_output(suffix_of(self.file), self.delivery.codec, self.space, self.delivery.options)

    @cached_property
    def job_digest(self) -> str:
        return self._job_digest(self.codec.name, self.delivery.rate)

    @cached_property
    def stamp(self) -> FileStamp:
        return self.delivery.stamped_by.stamp(self.job_digest, self.source, self.cadence.needed(self.written))

    def check_existing(self, path: Path) -> None:
        check_arrival(self.stamp if self.delivery.provenance else None, self.delivery.overwrite, path)

    def pq_layout(self, frame: Frame) -> YCbCrFormat | None:
        """That of the BT.2020 PQ planes which can be written in place of this frame's signal, if any can."""
        (height, width), is_interlaced = frame.signal.shape[1:], frame.field_order is not None
        fits = coded_size(self.codec, width, height, is_interlaced=is_interlaced) == (width, height)
        shares_chroma = is_interlaced and self.codec.subsampling[0] > 1
        return (
            coded_layout(self.codec, self.space)
            if self.space == HDR_SPACES["pq"] and fits and not shares_chroma
            else None
        )

    def target(self, note: Note) -> Target:
        rate = self.delivery.rate or self.cadence.rate
        if rate is None and len(self.numbers) > 1:
            note(f"the source gives no frame rate, so the clip has {DEFAULT_RATE} a second; --rate sets another")
        original, delivery = self.source if isinstance(self.source, clips.ClipSource) else None, self.delivery
        rate, audio, hdr10plus = Fraction(rate or DEFAULT_RATE), delivery.options.audio, delivery.options.hdr10plus
        return Target(self.file, self.codec, self.space, delivery.mastering, rate, original, audio, hdr10plus)

    def timeline(self, rate: Fraction) -> FrameTimes:
        timeline = FrameTimes(rate)
        for number in self.written:
            timeline.add_time(number, *self.cadence.times(number))
        return timeline

    @contextmanager
    def open(self, note: Note) -> Iterator[Write]:
        target = self.target(note)
        if self.is_piped:
            with write_pipe(target, self.timeline(target.rate), note) as writer:
                yield writer.write
            return
        stamp = self.stamp if self.delivery.provenance else None
        with write_target(target, LightMeter(), note, stamp, self.check_existing) as writer:
            yield writer.write
        self.light_levels = writer.light_levels


Output = StillsOutput | ClipOutput


def check_outputs(outputs: list[Output], sources: Iterable[Source], *, overwrite: bool) -> None:
    """Refuse what must not be written."""
    written = (path for output in outputs if output.written for path in (*output.paths, *output.sidecars))
    check_destinations(written, (path for source in sources for path in files_of(source)), overwrite)
