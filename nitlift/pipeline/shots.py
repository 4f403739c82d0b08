"""Shot files: the cuts, trims and looks of a source. docs/reference/shots.md describes the format.

`looks.py` gives a frame its look from one. That needs no other frame, so the picture may be a proxy.
"""

import hashlib
import os
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nitlift.errors import InputError
from nitlift.files import atomic_write
from nitlift.models.catalogue import EARLIER_LSNS, LSN
from nitlift.models.model import FINDABLE, GENERIC
from nitlift.models.origins import AUTO, origin_digest, origin_name
from nitlift.pipeline.analysis import Analysis, model_digest, signature
from nitlift.pipeline.finding import Finding
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.survey import survey
from nitlift.shots.edited_json import Fields, read_edited_json
from nitlift.shots.shot_list import (
    Clock,
    SharedTrims,
    Shot,
    SourceEntry,
    dumps,
    read_clock,
    read_shared,
    read_shots,
    shared_lines,
    shot_lines,
)

__all__ = ["Shot", "ShotFile", "read_shot_file"]

FORMAT_VERSION = 4

_FORMAT_NAME = "nitlift shots"
_SAME_PICTURE_CODES = 0.06  # a proxy, a re-encode or subtitles move a signature by far less


@dataclass(frozen=True)
class ShotFile:
    path: Path
    model: str
    model_digest: str
    source_frames: range
    """Every frame of the source. `frames` is the part that was analysed."""
    shots: list[Shot]
    analyses: list[Analysis]
    """An analysis for each shot, until a person moves a cut."""
    origin: str | Path = GENERIC
    """A person may edit the origin after the analysis."""
    analysed_origin: str = GENERIC
    """The digest of the origin that the looks were found for."""
    finding: Finding | None = None
    shared: list[SharedTrims] = field(default_factory=list)
    clock: Clock | None = None
    comments: tuple[str, ...] = ()
    """The comments that belong to no shot and no shared trims."""

    @classmethod
    def of(
        cls,
        path: Path,
        settings: Settings,
        source_frames: range,
        shots: list[Shot],
        analyses: list[Analysis],
        finding: Finding | None = None,
    ) -> "ShotFile":
        """For analyses that were made with these settings."""
        model, origin = (Path(settings.model).name, model_digest(settings.model)), settings.origin
        return cls(path, *model, source_frames, shots, analyses, origin, origin_digest(origin), finding)

    @property
    def frames(self) -> range:
        return range(self.analyses[0].frames.start, self.analyses[-1].frames.stop)

    @property
    def cuts(self) -> list[int]:
        """Where shots start and end, as far as they bear on `frames`."""
        inner = [shot.frames.start for shot in self.shots[1:]]
        return [self.analyses[0].extent.start, *inner, self.analyses[-1].extent.stop]

    def shift_from(self, numbers: range) -> int:
        """From a source's numbers to the file's: a clip and its sequence match by position, all else by number."""
        return self.source_frames.start - numbers.start if len(self.source_frames) == len(numbers) else 0

    def shot_at(self, number: int) -> Shot:
        if number not in self.frames:
            raise InputError(f"{self.path} has frames {self.frames[0]}-{self.frames[-1]}, not {number}")
        return self.shots[_index_at(self.shots, number)]

    def shots_within(self, numbers: range) -> list[Shot]:
        first, last = (self.shot_at(number).frames.start for number in (numbers[0], numbers[-1]))
        return self.shots[_index_at(self.shots, first) : _index_at(self.shots, last) + 1]

    def digest(self, shot: Shot) -> str:
        """A hash of all in the file that bears on this shot's pixels."""
        stored = self.analysis_at(shot.frames.start).tensor_bytes()
        return hashlib.sha256(f"{shot.frames} {sorted(shot.all_trims.items())}".encode() + stored).hexdigest()

    def settings(self, number: int, base: Settings) -> Settings:
        """`base` with the trims of this frame's shot. The peak of `base` is the display's, so no trim passes it."""
        shot = self.shot_at(number)
        trims: dict[str, Any] = shot.all_trims
        trims["peak"] = min(trims.get("peak", base.peak), base.peak)
        try:
            return replace(base, **trims)
        except InputError as error:
            raise InputError(f"{self.path}, the shot from frame {shot.frames.start}: {error}") from error

    def origin_for(self, asked: str | Path) -> str | Path:
        """The file's origin stands, unless a job names one. It is `auto` only if the file holds no finding."""
        origin = self.origin if origin_name(asked) in (GENERIC, AUTO) and origin_name(self.origin) != GENERIC else asked
        return self.finding.origin if self.finding and origin_name(origin) == AUTO else origin

    def check(self, settings: Settings) -> None:
        """Refuse settings to which the stored looks do not belong."""
        if settings.raw:
            raise InputError("a shot file holds trims and levels for the finish stage, which --raw skips")
        digest = model_digest(settings.model)
        if digest == self.model_digest:
            return
        if not (digest == model_digest(LSN) and self._earlier_default):
            raise InputError(
                f"{self.path} was analysed with the model {self.model} ({self.model_digest[:12]}), not with "
                f"{settings.model} ({digest[:12]}); use that, or run `nitlift analyse --update`"
            )

    def lacks_look(self, number: int, settings: Settings) -> str | None:
        """Why this frame's look is not stored, if it is not."""
        shot, analysis = self.shot_at(number), self.analysis_at(number)
        if shot.frames != analysis.frames:
            return f"the cuts in {self.path} were edited after its analysis"
        if model_digest(settings.model) != self.model_digest:
            return f"{self.path} was analysed with {self._earlier_default}, an earlier release's default"
        if origin_digest(settings.origin) != self.analysed_origin:
            return f"{self.path} was analysed for another origin than {settings.origin}"
        return None if settings.quality in analysis.lifts else f"{self.path} was analysed for draft quality only"

    def shows(self, number: int, codes: Tensor) -> bool:
        """Whether this whole picture, at any size, can be that frame."""
        self.shot_at(number)
        stored = self._signatures[number - self.frames.start]
        return float(_distances(stored, codes)) <= _SAME_PICTURE_CODES

    def locate(self, codes: Tensor, near: int = 0) -> int | None:
        """The frame that this whole picture shows, at any size; of look-alikes, the one nearest to `near`."""
        distances = _distances(self._signatures, codes)
        if distances.min() > _SAME_PICTURE_CODES:
            return None
        alike = (distances <= 2 * distances.min()).nonzero()[:, 0] + self.frames.start
        return int(alike[(alike - near).abs().argmin()])

    def write(self) -> None:
        """One line a shot, ahead of what only a program reads."""
        clock = {"timecode": self.clock.label(self.clock.first), "rate": str(self.clock.rate)} if self.clock else {}
        head = {
            "format": _FORMAT_NAME,
            "version": FORMAT_VERSION,
            "origin": origin_name(self.origin) or _relative(Path(self.origin), self.path.parent),
            "found": self.finding and asdict(self.finding),
            "model": {"name": self.model, "digest": self.model_digest, "origin": self.analysed_origin},
            "source": {"first": self.source_frames[0], "last": self.source_frames[-1], **clock},
        }
        blocks = {
            '"shared": {%s}': shared_lines(self.shared),
            '"shots": [%s]': shot_lines(self.shots, self.clock),
            '"analysis": [%s]': [dumps({"data": analysis.pack()}) for analysis in self.analyses],
        }
        entries = [f'"{key}": {dumps(value)}' for key, value in head.items()]
        entries += [form % ("\n    " + ",\n    ".join(rows) + "\n  " if rows else "") for form, rows in blocks.items()]
        text = "\n".join([*self.comments, "{\n  " + ",\n  ".join(entries) + "\n}\n"])
        with atomic_write(self.path) as scratch:
            scratch.write_text(text, "utf-8", "backslashreplace")

    def analysis_at(self, number: int) -> Analysis:
        return self.analyses[_index_at(self.analyses, number)]

    @cached_property
    def _earlier_default(self) -> str | None:
        return next((name for name in EARLIER_LSNS if model_digest(name) == self.model_digest), None)

    @cached_property
    def _signatures(self) -> Tensor:
        return torch.cat([analysis.signatures for analysis in self.analyses]).float()


@dataclass(frozen=True, kw_only=True)
class _Head:
    format: str
    version: int
    origin: str | None = None
    found: dict[str, Any] | None = None
    model: dict[str, Any]
    source: dict[str, Any]
    shared: dict[str, dict[str, Any]] | None = None
    shots: list[dict[str, Any]]
    analysis: list[dict[str, Any]]


@dataclass(frozen=True)
class _ModelEntry:
    name: str
    digest: str
    origin: str = GENERIC


def read_shot_file(path: Path) -> ShotFile:
    document = read_edited_json(path)
    if str(document.get("format")).lower() != _FORMAT_NAME:
        raise document.fault("this is not a nitlift shot file", "format")
    if isinstance(version := document.get("version"), int) and version not in range(1, FORMAT_VERSION + 1):
        raise document.fault(f"it has shot file format {version}; upgrade nitlift to read it", "version")
    head = document.read(_Head)
    model, source = (
        document[key].read(kind, allows_others=True) for key, kind in (("model", _ModelEntry), ("source", SourceEntry))
    )
    if empty := next((key for key in ("shots", "analysis") if not document[key]), None):
        raise document.fault(f'"{empty}" must list one or more objects in {{ }}', empty)
    analyses: list[Analysis] = []
    for entry in document["analysis"]:
        try:
            analyses.append(Analysis.unpack(entry.get("data")))
        except ValueError as error:
            raise entry.fault("the analysis is damaged") from error
        if len(analyses) > 1 and analyses[-1].frames.start != analyses[-2].frames.stop:
            raise entry.fault("the analysis of the shot before this one is missing")
    comments, shared = document["source"].claim_comments(), read_shared(document.get("shared") or {})
    clock = read_clock(document["source"], source)
    frames, cuts = range(analyses[0].frames.start, analyses[-1].frames.stop), {each.frames.start for each in analyses}
    shots = read_shots(document["shots"], frames, cuts, shared, clock)
    comments += document.claim_comments(all_left=True)
    origin = (head.origin or "").strip() or GENERIC  # a LUT is found from the shot file's folder
    origins = origin_name(origin) or path.parent / origin, model.origin.lower(), _finding(document)
    analysed = model.name, model.digest.lower(), range(source.first, source.last + 1)
    return ShotFile(path, *analysed, shots, analyses, *origins, shared, clock, comments)


def _relative(path: Path, folder: Path) -> str:
    whole = Path(os.path.normpath(path.absolute()))
    near = os.path.normpath(folder.absolute())
    return f"./{whole.relative_to(near).as_posix()}" if whole.is_relative_to(near) else str(whole)


def _finding(document: Fields) -> Finding | None:
    if (found := document.get("found")) is None:
        return None
    match str(found.get("likeliest")).lower(), found.get("confidence"), found.get("scenes"):
        case likeliest, float(confidence) | int(confidence), int(scenes) if (
            likeliest in FINDABLE and 0 <= confidence <= 1
        ):
            return Finding(likeliest, confidence, scenes)
    raise document.fault("what was found of the origin is damaged", "found")


def _index_at(parts: Sequence[Shot | Analysis], number: int) -> int:
    return bisect_right(parts, number, key=lambda part: part.frames.start) - 1


def _distances(signatures: Tensor, codes: Tensor) -> Tensor:
    return (signatures - signature(survey(codes).thumbnail).float()).abs().mean(-1)
