"""Cuts from an editor's timeline: a CMX 3600 EDL, or an OpenTimelineIO file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from nitlift.errors import InputError
from nitlift.files import read_text
from nitlift.media.clips.timecode import parse_timecode

_TIMECODE = r"\d{1,2}[:;.,]\d\d[:;.,]\d\d[:;.,]\d{2,3}"
_EVENT = re.compile(
    rf"\d+\s+\S.*?\s(?P<tracks>[\w/]+)\s+(?P<kind>C|D|W\d+|K(?:\s?[BO])?)(?:\s+\(F\))?(?:\s+\d+)?"
    rf"\s+{_TIMECODE}\s+{_TIMECODE}\s+(?P<start>{_TIMECODE})\s+(?P<stop>{_TIMECODE})(?:\s.*)?",
    re.ASCII,
)
_CLIP_NAME = re.compile(r"\*\s*FROM\sCLIP\sNAME\s*:\s*(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Event:
    """A piece of the picture, in frames since midnight on the timeline."""

    start: int
    stop: int
    name: str = ""
    fades_in: bool = False


def read_events(path: Path, rate: Fraction) -> list[Event]:
    events = list(_otio_events(path, rate) if path.suffix.lower() == ".otio" else _edl_events(path, rate))
    if not events:
        raise InputError(f"{path} has no picture events; cuts come from a CMX 3600 EDL, an .otio or a shot file")
    return events


def cuts_of(events: list[Event]) -> dict[int, str]:
    """Where each shot starts, and its name. A dissolve or a wipe is no cut: the look must not jump in it."""
    cuts = {event.stop: "" for event in events} | {event.start: event.name for event in events}
    soft = {event.start for event in events if event.fades_in}
    return {frame: cuts[frame] for frame in sorted(cuts.keys() - soft)}


def _edl_events(path: Path, rate: Fraction) -> list[Event]:
    events: list[Event] = []
    drops_frames = follows_picture = False
    for number, line in enumerate(read_text(path).split("\n"), 1):
        words = " ".join(line.upper().split())
        if words.startswith("FCM"):
            drops_frames = "NON" not in words
        elif (name := _CLIP_NAME.match(line.strip())) and follows_picture:
            events[-1] = replace(events[-1], name=name[1])
        elif re.match(rf"\d+( |$)|\w.*( {_TIMECODE}){{4}}$", words):
            event = _EVENT.fullmatch(words)
            if not event:
                raise InputError(f"{path}, line {number}: an event needs a number, reel, tracks, edit and 4 timecodes")
            kind = event["kind"].replace(" ", "")
            # A key lies over a background, whose own event has the cut.
            follows_picture = bool(re.search(r"V|^B$", event["tracks"])) and kind not in ("K", "KO")
            if follows_picture:
                start, stop = (_count(event[end], rate, drops_frames) for end in ("start", "stop"))
                if start is None or stop is None:
                    label = f"{'drop-frame ' * drops_frames}timecode {event['start' if start is None else 'stop']}"
                    raise InputError(f"{path}, line {number}: {label} does not fit {float(rate):g} frames a second")
                if stop < start:
                    raise InputError(f"{path}, line {number}: the event ends before it starts")
                events.append(Event(start, stop, fades_in=kind[0] in "DW"))
    return events


def _count(label: str, rate: Fraction, drops_frames: bool) -> int | None:
    hours, minutes, seconds, frame = re.split(r"\D", label)
    separator = ";" if drops_frames or re.search("[;,]", label) else ":"
    timecode = parse_timecode(f"{hours:0>2}:{minutes}:{seconds}{separator}{frame}", rate)
    return timecode.count if timecode else None


def _otio_events(path: Path, rate: Fraction) -> Iterator[Event]:
    try:
        import opentimelineio
    except ImportError as error:
        raise InputError(f"reading {path} needs OpenTimelineIO: in nitlift's clone, pip install '.[otio]'") from error
    otio: Any = opentimelineio

    def frames(time: Any) -> int:
        is_same_count = round(time.rate) == round(rate)  # 23.976 is often written as 24 or 23.98
        return round(float(time.value if is_same_count else time.to_seconds() * rate))

    text = read_text(path)
    try:
        timeline = otio.core.deserialize_json_from_string(text)
        if not isinstance(timeline, otio.schema.Timeline):
            raise ValueError("it holds no timeline")
        origin = frames(timeline.global_start_time) if timeline.global_start_time else 0
        for track in timeline.video_tracks():
            places, fades_in = track.range_of_all_children(), False
            for item in track if track.enabled else ():
                if isinstance(item, otio.schema.Transition):
                    fades_in = True
                    continue
                start, stop = (frames(at) for at in (places[item].start_time, places[item].end_time_exclusive()))
                if not isinstance(item, otio.schema.Gap) and item.enabled:
                    yield Event(origin + start, origin + stop, item.name, fades_in)
                elif fades_in:
                    yield Event(origin + start, origin + start, fades_in=True)
                fades_in = False
    except (ValueError, KeyError, OverflowError, otio.exceptions.OTIOError) as error:
        raise InputError(f"{path} is not a readable OpenTimelineIO timeline: {error}") from error
