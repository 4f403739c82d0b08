"""What OUT means: which files are written, and in which space. What could not be written is refused here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from torch import Tensor

from nitlift.colour.ocio import hdr_space
from nitlift.colour.sdr import SDR_CODES
from nitlift.errors import InputError
from nitlift.media import clips
from nitlift.media.clips.encoding.clip_writer import placed
from nitlift.media.clips.encoding.pipe import check_pipe
from nitlift.media.clips.encoding.wrappers import WRAPPERS, suffix_of
from nitlift.media.clips.tracks.carried import check_carrying
from nitlift.media.file_options import STANDARD_OUTPUT
from nitlift.media.file_rules import ruled_output_space
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.media.pattern import Pattern
from nitlift.media.stills import write
from nitlift.pipeline.mattes import uses_alpha
from nitlift.render.sinks.clip_sink import ClipSink, PipeSink
from nitlift.render.sinks.sink import Delivery, Sink
from nitlift.render.sinks.still_sink import StillSink
from nitlift.render.sources.inputs import Inputs, names_a_folder

_DEFAULT_SUFFIX = ".png"  # for a folder, where the source's own format is not kept


def plan_sinks(inputs: Inputs, out: str, delivery: Delivery, note: Note) -> list[Sink]:
    """One for each run of frames of each source. Refuses, before any work, what could not be written."""
    many = len(inputs.sources) > 1
    sinks: list[Sink] = []
    for source in inputs.sources:
        runs = inputs.runs(source)
        within = source.path(runs[0][0]).parent.relative_to(inputs.path) if inputs.path.is_dir() else Path()
        sink = _plan(source, runs, f"{Path(out, within)}/" if within.parts else out, delivery, note, one_of_many=many)
        if delivery.options.hdr10plus:
            _check_hdr10plus(sink, runs, out)
        sinks += [replace(sink, numbers=run) for run in runs]
    written = Counter(path for sink in sinks for path in sink.paths) if many else {}
    if twice := [path for path, uses in written.items() if uses > 1]:
        raise InputError(f"two stills in {inputs.path} would both be written to {twice[0]}")
    return sinks


def _check_hdr10plus(sink: Sink, runs: list[range], out: str) -> None:
    if sink.space.transfer != "pq":
        raise InputError(f"--hdr10plus is for PQ, and {out} would be {sink.space.name}")
    if out == STANDARD_OUTPUT:
        raise InputError("--hdr10plus needs a file: a shot's statistics are not known until it has been written")
    if not _is_unbroken(runs):
        raise InputError("--hdr10plus is for frames that follow each other: give --frames as A-B")


def _is_unbroken(runs: list[range]) -> bool:
    return len(runs) == 1 and runs[0][-1] - runs[0][0] + 1 == len(runs[0])


def _plan(source: Source, runs: list[range], out: str, delivery: Delivery, note: Note, *, one_of_many: bool) -> Sink:
    path, is_folder = Path(out), names_a_folder(out)
    is_clip = not is_folder and suffix_of(path) in WRAPPERS
    if one_of_many and not is_folder:
        raise InputError(f"the input is a folder of separate stills, so the output must be a folder, not {out}")
    if delivery.rate and (not is_clip or source.has_own_times):
        raise InputError("--rate is for writing stills to a clip; a clip keeps its own rate")
    if is_clip:
        return _plan_clip(source, runs, path, delivery, note)
    return _plan_stills(source, runs, path, delivery, note, is_folder=is_folder)


def _plan_clip(source: Source, runs: list[range], path: Path, delivery: Delivery, note: Note) -> ClipSink:
    numbers, options = runs[0], delivery.options
    if not _is_unbroken(runs):
        raise InputError(f"the frames of a clip follow each other: give --frames as A-B, or write stills, not {path}")
    space = hdr_space(delivery.output_space or "pq") if delivery.is_hdr else SDR_CODES
    if not delivery.codec and (alpha_codec := WRAPPERS[suffix_of(path)].alpha_codec) and _has_alpha(source, numbers):
        delivery = replace(delivery, codec=alpha_codec)
    codec = clips.check_output(suffix_of(path), delivery.codec, space, options)
    cadence = source.cadence(numbers, options.fields, note, holds_fields=bool(codec.field_encoder))
    is_piped = suffix_of(path) == STANDARD_OUTPUT
    sink = (PipeSink if is_piped else ClipSink)(cadence, numbers, space, delivery, path, codec=codec)
    if not sink.written:
        raise InputError(f"frame {numbers[0]} is the one in five that --fields film leaves out")
    check_carrying(sink.target(lambda line: None))
    if is_piped:
        check_pipe()
    return sink


def _has_alpha(source: Source, numbers: range) -> bool:
    """Whether it is anywhere transparent, in the frames that are sampled. Most sources cost one frame."""

    @lru_cache(maxsize=1)
    def alpha_of(number: int) -> Tensor | None:
        frame = source.frame(number)
        return None if frame.alpha is None else placed(frame.alpha, frame.window)

    return alpha_of(numbers[0]) is not None and uses_alpha(numbers, alpha_of)


def _plan_stills(
    source: Source, runs: list[range], path: Path, delivery: Delivery, note: Note, *, is_folder: bool
) -> StillSink:
    if unfit := [f"--{name}" for name in delivery.options.changed if name not in ("depth", "hdr10plus")]:
        raise InputError(f"{unfit[0]} is for a clip, and {path} is not one")
    cadence = source.cadence(source.numbers, delivery.options.fields, note, holds_fields=True)
    count = sum(len(cadence.written(run)) for run in runs)
    still_suffixes = write.write_suffixes(is_hdr=delivery.is_hdr)
    first, pattern = path, Pattern.parse(path)
    if is_folder:
        kept_suffixes = write.MASTER_SUFFIXES if delivery.is_hdr else still_suffixes
        first, pattern = _names_in_folder(source, path, delivery.codec, kept_suffixes)
    elif path.suffix.lower() not in still_suffixes:
        kind, suffixes = "HDR" if delivery.is_hdr else "SDR", ", ".join((*still_suffixes, *clips.WRITE_SUFFIXES))
        raise InputError(f"cannot write {kind} as {path.suffix}: use {suffixes}, or end a folder's name with /")
    elif delivery.codec:
        raise InputError(f"--codec is for a clip or a folder, and {path} is neither")
    elif not pattern and count > 1:
        raise InputError(f"{path} holds one frame, not {count}: write {path.stem}.####{path.suffix} or a clip")
    first = pattern.path(runs[0][0]) if pattern else first
    suffix, is_open = first.suffix, delivery.is_hdr and not delivery.output_space
    chosen = is_open and (write.screen_space(suffix) or ruled_output_space(first, note))
    space = (
        chosen or hdr_space(delivery.output_space or write.default_space(suffix))
        if delivery.is_hdr
        else write.sdr_encoding(suffix)
    )
    write.check_space(suffix, space)
    write.check_depth(suffix, space, delivery.options.depth)
    return StillSink(cadence, runs[0], space, delivery, first, pattern=pattern)


def _names_in_folder(
    source: Source, folder: Path, codec: str | None, suffixes: Sequence[str]
) -> tuple[Path, Pattern | None]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    first = source.path(source.numbers.start)
    suffix = first.suffix if first.suffix.lower() in suffixes else _DEFAULT_SUFFIX
    suffix = f".{codec}" if codec else suffix
    own = source.pattern
    pattern = own and replace(own, folder=folder, suffix=own.suffix.removesuffix(first.suffix) + suffix)
    return folder / (first.stem + suffix), pattern
