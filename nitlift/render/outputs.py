"""What OUT means: which files are written, in which space, and by which writer."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.ocio import hdr_space
from nitlift.colour.sdr import SDR_CODES
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media import clips, stills
from nitlift.media.clips.codecs import Codec
from nitlift.media.clips.encode import coded_layout, coded_size
from nitlift.media.clips.write import Again
from nitlift.media.file_rules import ruled_output_space
from nitlift.media.frame import Frame, LightLevels, Mastering, Note, OutputSpace, Source
from nitlift.media.stamp import Stamp
from nitlift.quality.light_levels import measure_light_levels
from nitlift.render.existing import check_arrival
from nitlift.render.inputs import Inputs, file_of, files_of
from nitlift.render.provenance import Provenance

DEFAULT_RATE = Fraction(24)
_DEFAULT_SUFFIX = ".png"  # for a folder, where the source's own format cannot be written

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
class StillsOutput:
    source: Source
    numbers: range
    path: Callable[[int], Path]
    space: OutputSpace
    delivery: Delivery
    pattern: stills.Pattern | None = None
    """Of a sequence."""
    light_levels: LightLevels | None = None

    @property
    def paths(self) -> list[Path]:
        return [self.path(number) for number in self.numbers]

    @property
    def folder(self) -> Path:
        return self.path(self.numbers[0]).parent

    @cached_property
    def job_digest(self) -> str:
        return self.delivery.stamped_by.job([self.space.name])

    def stamp(self, number: int) -> Stamp:
        return self.delivery.stamped_by.stamp(self.job_digest, self.source, range(number, number + 1))

    @contextmanager
    def open(self, note: Note, again: Again) -> Iterator[Write]:
        if isinstance(self.source, clips.ClipSource) and self.source.other_tracks:
            note(f"dropped, as stills cannot hold them: {', '.join(self.source.other_tracks)}")

        def write(frame: Frame) -> None:
            stamp = self.stamp(frame.number) if self.delivery.provenance else None
            check = partial(check_arrival, stamp, self.delivery.overwrite)
            stills.write_still(self.path(frame.number), frame, self.space, self.delivery.mastering, note, stamp, check)

        yield write


@dataclass
class ClipOutput:
    source: Source
    numbers: range
    paths: list[Path]
    space: OutputSpace
    delivery: Delivery
    light_levels: LightLevels | None = None
    is_scratch = False

    @property
    def folder(self) -> Path:
        return self.paths[0].parent

    @property
    def codec(self) -> Codec:
        return clips.check_output(self.paths[0].suffix, self.delivery.codec, self.space)

    @property
    def audio_from(self) -> Path | None:
        return self.source.paths[0] if isinstance(self.source, clips.ClipSource) else None

    @cached_property
    def job_digest(self) -> str:
        return self.delivery.stamped_by.job([self.space.name, self.codec.name, self.delivery.rate])

    @cached_property
    def stamp(self) -> Stamp:
        return self.delivery.stamped_by.stamp(self.job_digest, self.source, self.numbers)

    def check_existing(self, path: Path) -> None:
        check_arrival(self.stamp if self.delivery.provenance else None, self.delivery.overwrite, path)

    def pq_layout(self, frame: Frame) -> YCbCrFormat | None:
        """That of the BT.2020 PQ planes which can be written in place of this frame's signal, if any can."""
        height, width = frame.signal.shape[1:]
        fits = self.space == HDR_SPACES["pq"] and coded_size(self.codec, width, height) == (width, height)
        return coded_layout(self.codec, self.space) if fits else None

    def rate(self, note: Note) -> Fraction:
        rate = self.delivery.rate or self.source.rate
        if rate is None and len(self.numbers) > 1:
            note(f"the source gives no frame rate, so the clip has {DEFAULT_RATE} a second; --rate sets another")
        return rate or DEFAULT_RATE

    @contextmanager
    def open(self, note: Note, again: Again) -> Iterator[Write]:
        with clips.write_clip(
            self.paths[0],
            codec=self.delivery.codec,
            space=self.space,
            mastering=self.delivery.mastering,
            rate=self.rate(note),
            audio_from=self.audio_from,
            measure=measure_light_levels,
            note=note,
            stamp=self.stamp if self.delivery.provenance else None,
            check_existing=self.check_existing,
            again=again,
        ) as writer:
            yield writer.write
        if self.space.transfer == "pq":
            self.light_levels = writer.light_levels


Output = StillsOutput | ClipOutput


def plan_outputs(inputs: Inputs, out: str, delivery: Delivery, note: Note) -> list[Output]:
    """One for each run of frames of each source. Refuses, before any work, what could not be written."""
    many = len(inputs.sources) > 1
    outputs: list[Output] = []
    for source in inputs.sources:
        runs = inputs.runs(source)
        output = _plan(source, runs, out, delivery, note, one_of_many=many)
        outputs += [replace(output, numbers=run) for run in runs]
    written = Counter(path for output in outputs for path in output.paths) if many else {}
    if twice := [path for path, uses in written.items() if uses > 1]:
        raise InputError(f"two stills in {inputs.path} would both be written to {twice[0]}")
    return outputs


def check_outputs(outputs: list[Output], sources: Iterable[Source], *, overwrite: bool) -> None:
    """Refuse what must not be written."""
    written = (path for output in outputs for path in output.paths)
    check_destinations(written, (path for source in sources for path in files_of(source)), overwrite)


def _plan(source: Source, runs: list[range], out: str, delivery: Delivery, note: Note, *, one_of_many: bool) -> Output:
    numbers, count = runs[0], sum(map(len, runs))
    path = Path(out)
    is_folder = path.is_dir() or out.endswith(("/", "\\")) or not path.suffix
    is_clip = not is_folder and path.suffix.lower() in clips.WRITE_SUFFIXES
    if one_of_many and not is_folder:
        raise InputError(f"the input is a folder of separate stills, so the output must be a folder, not {out}")
    if delivery.rate and (not is_clip or isinstance(source, clips.ClipSource)):
        raise InputError("--rate is for writing stills to a clip; a clip keeps its own rate")
    if is_clip:
        if numbers[-1] - numbers[0] + 1 != count or len(runs) > 1:
            raise InputError(
                f"the frames of a clip follow each other: give --frames as A-B, or write stills, not {out}"
            )
        space = hdr_space(delivery.output_space or "pq") if delivery.is_hdr else SDR_CODES
        clips.check_output(path.suffix, delivery.codec, space)
        return ClipOutput(source, numbers, [path], space, delivery)

    still_suffixes = stills.write_suffixes(is_hdr=delivery.is_hdr)
    if is_folder:
        names = _names_in_folder(source, path, delivery.codec, still_suffixes)
    elif path.suffix.lower() not in still_suffixes:
        kind, suffixes = "HDR" if delivery.is_hdr else "SDR", ", ".join((*still_suffixes, *clips.WRITE_SUFFIXES))
        raise InputError(f"cannot write {kind} as {path.suffix}: use {suffixes}, or end a folder's name with /")
    elif delivery.codec:
        raise InputError(f"--codec is for a clip or a folder, and {out} is neither")
    elif isinstance(names := stills.Pattern.parse(path) or path, Path) and count > 1:
        raise InputError(f"{out} holds one frame, not {count}: write {path.stem}.####{path.suffix} or a clip")
    pattern = names if isinstance(names, stills.Pattern) else None
    path_of = names.path if isinstance(names, stills.Pattern) else lambda _: names
    suffix = path_of(numbers[0]).suffix
    by_rule = delivery.is_hdr and not delivery.output_space and ruled_output_space(path_of(numbers[0]), note)
    space = (
        by_rule or hdr_space(delivery.output_space or stills.default_space(suffix))
        if delivery.is_hdr
        else stills.sdr_encoding(suffix)
    )
    stills.check_space(suffix, space)
    return StillsOutput(source, numbers, path_of, space, delivery, pattern)


def _names_in_folder(source: Source, folder: Path, codec: str | None, suffixes: Sequence[str]) -> stills.Pattern | Path:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    first = file_of(source, source.numbers.start)
    suffix = first.suffix if first.suffix.lower() in suffixes else _DEFAULT_SUFFIX
    suffix = f".{codec}" if codec else suffix
    if isinstance(source, clips.ClipSource):
        return stills.Pattern(folder, f"{first.stem}.", 6, suffix)
    if isinstance(source, stills.StillSource) and (own := source.pattern):
        return replace(own, folder=folder, suffix=own.suffix.removesuffix(first.suffix) + suffix)
    return folder / (first.stem + suffix)
