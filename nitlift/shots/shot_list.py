"""The part of a shot file that people edit: shots, their timecodes, and trims of their own or shared by name."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, make_dataclass
from fractions import Fraction
from typing import Any

from nitlift.media.clips.timecode import Timecode, parse_timecode
from nitlift.shots.edited_json import Fields
from nitlift.steps.trims import TRIMS

_TYPED_TIMECODE = re.compile(r"(\d\d?)[:;.](\d\d?)[:;.](\d\d?)[:;.](\d{1,3})", re.ASCII)


@dataclass(frozen=True)
class SharedTrims:
    name: str
    trims: dict[str, float]
    comments: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Shot:
    frames: range
    name: str = ""
    trims: dict[str, float] = field(default_factory=dict)
    """The shot's own trims, without those that it shares."""
    shared: SharedTrims | None = None
    comments: tuple[str, ...] = field(default=(), compare=False)

    @property
    def all_trims(self) -> dict[str, float]:
        """The shared trims and the shot's own, which override the job's settings."""
        return (self.shared.trims if self.shared else {}) | self.trims


@dataclass(frozen=True)
class Clock:
    """Timecodes for a source's frame numbers."""

    first: int
    start: Timecode
    rate: Fraction

    @classmethod
    def of(cls, first: int, label: str | None, rate: Fraction) -> "Clock | None":
        """A source without a timecode counts from midnight. None at a rate that timecode cannot count."""
        start = parse_timecode(label or "", rate) or parse_timecode("00:00:00:00", rate)
        return cls(first, start, rate) if start else None

    def label(self, number: int) -> str:
        return self.start.after(number - self.first)

    def number(self, typed: str) -> int | None:
        """Drop-frame or not as the source is, whichever separators were typed."""
        if not (match := _TYPED_TIMECODE.fullmatch(typed.strip())):
            return None
        hours, minutes, seconds, frame = map(int, match.groups())
        separator = ";" if self.start.dropped_a_minute else ":"
        label = f"{hours:02}:{minutes:02}:{seconds:02}{separator}{frame:02}"
        timecode, day = (parse_timecode(text, self.rate) for text in (label, f"24:00:00{separator}00"))
        if not (timecode and day):
            return None
        number = self.first + (timecode.count - self.start.count) % day.count
        return number if self.label(number) == label else None


@dataclass(frozen=True)
class SourceEntry:
    first: int
    last: int
    timecode: str | None = None
    rate: Any = None


@dataclass(frozen=True)
class _ShotEntry:
    shot: Any = None
    """The shot's number, which is only for people."""
    timecode: str | None = None
    first: int | None = None
    name: Any = None
    use: str | None = None
    trims: dict[str, Any] | None = None


def _check_trims(entry: object) -> None:
    for name, value in vars(entry).items():
        if value is not None:
            TRIMS[name].check(name, value)


_TrimsEntry = make_dataclass(
    "_TrimsEntry", [(name, float | None, None) for name in TRIMS], namespace={"__post_init__": _check_trims}
)


def read_clock(entry: Fields, source: SourceEntry) -> Clock | None:
    if source.timecode is None:
        return None
    if not (rate := re.fullmatch(r"(\d{1,9})(?:/([1-9]\d{0,8}))?", str(source.rate))):
        raise entry.fault('"rate" must be such as "25" or "24000/1001"', "rate")
    frames_a_second = Fraction(int(rate[1]), int(rate[2] or 1))
    if not (start := parse_timecode(source.timecode, frames_a_second)):
        raise entry.fault(f"{source.timecode} is no timecode at {frames_a_second} frames a second", "timecode")
    return Clock(source.first, start, frames_a_second)


def read_shared(named: dict[str, Fields]) -> list[SharedTrims]:
    return [SharedTrims(name, _trims(entry), entry.claim_comments()) for name, entry in named.items()]


def read_shots(
    entries: list[Fields], frames: range, analysed_cuts: Collection[int], shared: list[SharedTrims], clock: Clock | None
) -> list[Shot]:
    by_first: dict[int, Fields] = {}
    for entry in entries:
        first = _first_frame(entry, analysed_cuts, clock)
        if first not in frames:
            span = f" ({clock.label(frames[0])} to {clock.label(frames[-1])})" if clock else ""
            raise entry.fault(f"frame {first} is outside the analysed frames, {frames[0]}-{frames[-1]}{span}", "first")
        if by_first.setdefault(first, entry) is not entry:
            raise entry.fault(f"another shot starts at frame {first}", "first")
    firsts = sorted(by_first)
    if firsts[0] != frames.start:
        raise by_first[firsts[0]].fault(f"the first shot must start at frame {frames.start}", "first")
    stops, by_name = dict(zip(firsts, [*firsts[1:], frames.stop], strict=True)), {each.name: each for each in shared}
    shots = {first: _shot(entry, range(first, stops[first]), by_name) for first, entry in by_first.items()}
    return [shots[first] for first in firsts]


def shared_lines(shared: Iterable[SharedTrims]) -> list[str]:
    return ["\n    ".join([*each.comments, f"{dumps(each.name)}: {dumps(each.trims)}"]) for each in shared]


def shot_lines(shots: Iterable[Shot], clock: Clock | None) -> list[str]:
    """Each lists every trim, so that a person sees what there is to set."""

    def line(number: int, shot: Shot) -> str:
        first, use = shot.frames.start, shot.shared and shot.shared.name
        place = {"shot": number, "timecode": clock and clock.label(first), "first": first}
        entry = place | {"name": shot.name, "use": use, "trims": dict.fromkeys(TRIMS) | shot.trims}
        return "\n    ".join([*shot.comments, dumps(entry)])

    return [line(number, shot) for number, shot in enumerate(shots, 1)]


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _first_frame(entry: Fields, analysed_cuts: Collection[int], clock: Clock | None) -> int:
    """Either key moves a cut: where they disagree, the one that has left the analysed cuts was edited."""
    written = entry.read(_ShotEntry)
    if not (label := written.timecode):
        if written.first is None:
            raise entry.fault('it needs "first" or "timecode"')
        return written.first
    if clock is None:
        raise entry.fault('"source" has no timecode to count from; `nitlift analyse --update` adds one', "timecode")
    if (labelled := clock.number(label)) is None:
        raise entry.fault(f"{label} is no timecode at {float(clock.rate):.5g} frames a second", "timecode")
    first = labelled if written.first is None else written.first
    edited = [number for number in (first, labelled) if number not in analysed_cuts]
    if first != labelled and len(edited) != 1:
        raise entry.fault(f'{label} is frame {labelled}, but "first" is {first}; delete one of the two', "timecode")
    return edited[0] if edited else first


def _shot(entry: Fields, frames: range, shared: dict[str, SharedTrims]) -> Shot:
    use = entry.get("use") or ""
    if use and use.lower() not in shared:
        raise entry.fault(f'"{use}" is not among the "shared" trims: {", ".join(shared) or "there are none"}', "use")
    trims = _trims(entry["trims"]) if entry.get("trims") else {}
    return Shot(frames, str(entry.get("name") or ""), trims, shared.get(use.lower()), entry.claim_comments())


def _trims(entry: Fields) -> dict[str, float]:
    return {name: value for name, value in vars(entry.read(_TrimsEntry)).items() if value is not None}
