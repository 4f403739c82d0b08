"""`nitlift.analyse_files`: from a source to its shot file."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from nitlift.colour.ocio import sdr_space
from nitlift.errors import InputError
from nitlift.files import check_destinations
from nitlift.media.clips.timecode import parse_timecode
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.models.catalogue import load_model
from nitlift.models.model import GENERIC
from nitlift.models.origins import AUTO, origin_name
from nitlift.pipeline.analysis import analyse_shots
from nitlift.pipeline.finding import Sighting, find_among, sighting_of
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.shots import Shot, ShotFile, read_shot_file
from nitlift.pipeline.surveyor import Glance
from nitlift.render.frame_range import format_frames
from nitlift.render.sinks.sink import DEFAULT_RATE
from nitlift.render.sources.inputs import open_inputs
from nitlift.render.sources.job_origin import evenly, find_in_sources
from nitlift.render.sources.source_codes import SourceReader, check_levels_are_sdr
from nitlift.shots.edits import cuts_of, read_events
from nitlift.shots.shot_list import Clock


def analyse_files(
    source: str | Path,
    output: str | Path,
    *,
    cuts: str | Path | None = None,
    update: bool = False,
    frames: str | range | None = None,
    input_space: str | None = None,
    rate: Fraction | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
    note: Note = lambda line: None,
    **options: Any,
) -> ShotFile:
    """Write the shot file of a still, clip or sequence, as `nitlift analyse` does.

    The other keywords are the fields of `nitlift.Settings`. Raises `nitlift.Error`.
    """
    settings, path = Settings(**options), Path(output)
    if path.suffix.lower() != ".json":
        raise InputError(f"a shot file's name ends in .json, and {path} does not")
    if settings.raw:
        raise InputError("a shot file holds trims and levels for the finish stage, which --raw skips")
    if update and cuts:
        raise InputError("--update keeps the shot file's own cuts, so it takes no --cuts")
    inputs = open_inputs(source, frames, sdr_space(input_space) if input_space else None, note)
    picture, *others = inputs.sources
    if others:
        raise InputError(f"{source} holds separate stills, and a shot file is for one still, clip or sequence")
    wanted = inputs.numbers(picture)
    if wanted.step != 1:
        raise InputError("a shot file covers frames that follow each other: give --frames as A-B")
    has_origins = load_model(settings.model).takes_origins
    given: dict[int, Shot] | None = None
    earlier = None
    if update or (cuts and Path(cuts).suffix.lower() == ".json"):
        earlier = read_shot_file(Path(cuts or path))
        given, covered = _shots_of_file(earlier, picture)
        if origin_name(settings.origin) == GENERIC and has_origins:
            settings = replace(settings, origin=earlier.origin)
        wanted = covered if frames is None else wanted
        if wanted[0] not in covered or wanted[-1] not in covered:
            raise InputError(f"{cuts or path} has the cuts of frames {format_frames(covered)} only")
    elif cuts:
        given = _shots_of_edit(Path(cuts), picture, rate or picture.rate, note)
    check_destinations([path], picture.files(), overwrite or update)
    if input_space is None:
        check_levels_are_sdr(picture)
    is_auto = origin_name(settings.origin) == AUTO
    # Where the analysis will pass every frame and does not depend on the finding, one decoding serves both.
    sampled = evenly(picture.numbers) if has_origins and not is_auto and wanted == picture.numbers else range(0)
    finding = find_in_sources(settings.model, [picture]) if (has_origins or is_auto) and not sampled else None
    if finding and is_auto:
        settings = replace(settings, origin=finding.origin)

    def after_frame(number: int) -> None:
        if progress:
            progress(number - wanted.start + 1, len(wanted))

    def watch(number: int, glance: Glance) -> None:
        if number in sampled:
            sightings[number] = sighting_of(glance.codes())

    sightings: dict[int, Sighting] = {}
    reader = SourceReader(picture)
    analyses = list(analyse_shots(settings, reader, wanted, given, after_frame, with_lights=True, watch=watch))
    finding = find_among(settings.model, [sightings[number] for number in sampled]) if sampled else finding
    known = given or {}
    cut_in = max((first for first in known if first <= wanted.start), default=wanted.start)
    firsts = [cut_in, *(analysis.frames.start for analysis in analyses[1:])]
    shots = [
        replace(known.get(first, Shot(analysis.frames)), frames=analysis.frames)
        for first, analysis in zip(firsts, analyses, strict=True)
    ]
    shot_file = ShotFile.of(path, settings, picture.numbers, shots, analyses, finding)
    if earlier:
        shot_file = replace(shot_file, shared=earlier.shared, comments=earlier.comments)
    shot_file = replace(shot_file, clock=_clock(picture, rate, earlier.clock if earlier and update else None))
    shot_file.write()
    return shot_file


def _clock(source: Source, rate: Fraction | None, earlier: Clock | None) -> Clock | None:
    """An update keeps the timecodes that people have been working with."""
    label = earlier.label(earlier.first) if earlier else source.frame(source.numbers[0]).metadata.timecode
    return Clock.of(source.numbers.start, label, rate or (earlier.rate if earlier else source.rate) or DEFAULT_RATE)


def _shots_of_file(shots: ShotFile, source: Source) -> tuple[dict[int, Shot], range]:
    """By their first frame in the source; and the frames that they cover."""
    shift = shots.shift_from(source.numbers)
    covered = range(shots.frames.start - shift, shots.frames.stop - shift)
    if covered[0] not in source.numbers or covered[-1] not in source.numbers:
        raise InputError(f"{shots.path} has frames {format_frames(covered)}, and the source does not")
    outer = {cut - shift: Shot(range(0)) for cut in shots.cuts}
    inner = {shot.frames.start - shift: shot for shot in shots.shots[1:]}
    return outer | inner | {min(outer): shots.shots[0]}, covered


def _shots_of_edit(path: Path, source: Source, rate: Fraction | None, note: Note) -> dict[int, Shot]:
    if rate is None:
        raise InputError(f"the source gives no frame rate, which the times in {path} need; give --rate")
    events, numbers = read_events(path, rate), source.numbers
    start, stop = min(event.start for event in events), max(event.stop for event in events)
    label = source.frame(numbers[0]).metadata.timecode
    timecode = parse_timecode(label, rate) if label else None
    if timecode and start - len(numbers) < timecode.count < stop:
        origin = timecode.count
    else:
        origin = start
        note(f"the source has no timecode within {path}, so its first frame is taken for the first event's")
    if stop - origin != len(numbers):
        note(f"{path} runs to frame {numbers.start + stop - origin - 1}, and the source to {numbers[-1]}")
    return {frame - origin + numbers.start: Shot(range(0), name) for frame, name in cuts_of(events).items()}
