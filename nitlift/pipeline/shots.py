"""Shot files: the cuts, trims and looks of a source. docs/shots.md describes the format.

    shots = read_shot_file(path)
    trimmed = converter.with_settings(shots.settings(number, converter.settings))
    nits = trimmed.render(codes, shots.look(number, converter))

That needs no other frame, and `codes` may be a proxy. The converter's origin is `shots.origin_for` the job's.
Where a host's clock is unknown, `shots.locate` gives the number.
"""

import hashlib
import json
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
from nitlift.models.catalogue import FIRST_LSN, LSN
from nitlift.models.lsn_origin.classifier import FINDABLE, GENERIC
from nitlift.models.origins import AUTO, origin_digest, origin_name
from nitlift.pipeline.analysis import Analysis, model_digest, signature
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.edited_json import Fields, read_edited_json
from nitlift.pipeline.finding import Finding
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.pipeline.survey import survey
from nitlift.steps.trims import TRIMS

FORMAT_VERSION = 2

_FORMAT_NAME = "nitlift shots"
_SAME_PICTURE_CODES = 0.06  # a proxy, a re-encode or subtitles move a signature by far less


@dataclass(frozen=True)
class Shot:
    frames: range
    name: str = ""
    trims: dict[str, float] = field(default_factory=dict)
    """Those of TRIMS that stand in for the job's settings."""


@dataclass(frozen=True)
class ShotFile:
    path: Path
    model: str
    model_digest: str
    source_frames: range
    """All that the source has. `frames` is the part that was analysed."""
    shots: list[Shot]
    analyses: list[Analysis]
    """One for each shot, until a person moves a cut."""
    origin: str | Path = GENERIC
    """A person may change it."""
    analysed_origin: str = GENERIC
    """The digest of the one that the looks are for."""
    finding: Finding | None = None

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

    def shot_at(self, number: int) -> Shot:
        if number not in self.frames:
            raise InputError(f"{self.path} has frames {self.frames[0]}-{self.frames[-1]}, not {number}")
        return self.shots[_index_at(self.shots, number)]

    def shots_within(self, numbers: range) -> list[Shot]:
        first, last = (self.shot_at(number).frames.start for number in (numbers[0], numbers[-1]))
        return self.shots[_index_at(self.shots, first) : _index_at(self.shots, last) + 1]

    def digest(self, shot: Shot) -> str:
        """Of all in the file that bears on this shot's pixels."""
        stored = self._analysis_at(shot.frames.start).tensor_bytes()
        return hashlib.sha256(f"{shot.frames} {sorted(shot.trims.items())}".encode() + stored).hexdigest()

    def settings(self, number: int, base: Settings) -> Settings:
        """`base` with the trims of this frame's shot. The peak of `base` is the display's, so no trim passes it."""
        shot = self.shot_at(number)
        trims: dict[str, Any] = shot.trims | {"peak": min(shot.trims.get("peak", base.peak), base.peak)}
        try:
            return replace(base, **trims)
        except InputError as error:
            raise InputError(f"{self.path}, the shot from frame {shot.frames.start}: {error}") from error

    def origin_for(self, asked: str | Path) -> str | Path:
        """The file's origin stands, unless a job names one. It is `auto` only if the file holds no finding."""
        origin = self.origin if origin_name(asked) in (GENERIC, AUTO) and origin_name(self.origin) != GENERIC else asked
        return self.finding.origin if self.finding and origin_name(origin) == AUTO else origin

    def look(self, number: int, converter: Converter) -> Look:
        self.check(converter.settings)
        if reason := self.lacks_look(number, converter.settings):
            raise InputError(f"{reason}; run `nitlift analyse` on it with --update")
        return self._analysis_at(number).look(number, converter.settings.quality)

    def check(self, settings: Settings) -> None:
        """Refuse settings to which the stored looks do not belong."""
        if settings.raw:
            raise InputError("a shot file holds trims and the lift, which raw output skips")
        digest = model_digest(settings.model)
        if digest == self.model_digest:
            return
        is_upgrade = (self.model_digest, digest) == (model_digest(FIRST_LSN), model_digest(LSN))
        if not is_upgrade:
            raise InputError(
                f"{self.path} was analysed with the model {self.model} ({self.model_digest[:12]}), not with "
                f"{settings.model} ({digest[:12]}); use that, or run `nitlift analyse --update`"
            )

    def lacks_look(self, number: int, settings: Settings) -> str | None:
        """Why this frame's look is not stored, if it is not."""
        shot, analysis = self.shot_at(number), self._analysis_at(number)
        if shot.frames != analysis.frames:
            return f"the cuts in {self.path} were edited after its analysis"
        if model_digest(settings.model) != self.model_digest:
            return f"{self.path} was analysed with {FIRST_LSN}, the first release's checkpoint"
        if origin_digest(settings.origin) != self.analysed_origin:
            return f"{self.path} was analysed for another origin than {settings.origin}"
        return None if settings.quality in analysis.lifts else f"{self.path} was analysed for draft quality only"

    def shows(self, number: int, codes: Tensor) -> bool:
        """Whether this whole picture, at any size, can be that frame."""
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
        head = {
            "format": _FORMAT_NAME,
            "version": FORMAT_VERSION,
            "origin": origin_name(self.origin) or _relative(Path(self.origin), self.path.parent),
            "found": self.finding and asdict(self.finding),
            "model": {"name": self.model, "digest": self.model_digest, "origin": self.analysed_origin},
            "source": {"first": self.source_frames[0], "last": self.source_frames[-1]},
        }
        shots = ({"first": s.frames.start, "name": s.name, "trims": dict.fromkeys(TRIMS) | s.trims} for s in self.shots)
        lists = {"shots": shots, "analysis": ({"data": analysis.pack()} for analysis in self.analyses)}
        entries = [f'"{key}": {_dumps(value)}' for key, value in head.items()]
        entries += [f'"{key}": [\n    ' + ",\n    ".join(map(_dumps, rows)) + "\n  ]" for key, rows in lists.items()]
        with atomic_write(self.path) as scratch:
            scratch.write_text("{\n  " + ",\n  ".join(entries) + "\n}\n", "utf-8", "backslashreplace")

    def _analysis_at(self, number: int) -> Analysis:
        return self.analyses[_index_at(self.analyses, number)]

    @cached_property
    def _signatures(self) -> Tensor:
        return torch.cat([analysis.signatures for analysis in self.analyses]).float()


def read_shot_file(path: Path) -> ShotFile:
    document = read_edited_json(path)
    if str(document.get("format")).lower() != _FORMAT_NAME:
        raise document.fault("this is not a nitlift shot file", "format")
    if (version := document.take("version", int)) not in range(1, FORMAT_VERSION + 1):
        raise document.fault(f"it has shot file format {version}; upgrade nitlift to read it", "version")
    document.allow_only("format", "version", "origin", "found", "model", "source", "shots", "analysis")
    model, source = document.take("model", Fields), document.take("source", Fields)
    analyses: list[Analysis] = []
    for entry in document.objects("analysis"):
        try:
            analyses.append(Analysis.unpack(entry.take("data", str)))
        except ValueError as error:
            raise entry.fault("the analysis is damaged") from error
        if len(analyses) > 1 and analyses[-1].frames.start != analyses[-2].frames.stop:
            raise entry.fault("the analysis of the shot before this one is missing")
    shots = _shots(document.objects("shots"), range(analyses[0].frames.start, analyses[-1].frames.stop))
    source_frames = range(source.take("first", int), source.take("last", int) + 1)
    name, digest = model.take("name", str), model.take("digest", str).lower()
    origins = _origin(document, path.parent), str(model.get("origin", GENERIC)).lower(), _finding(document)
    return ShotFile(path, name, digest, source_frames, shots, analyses, *origins)


def _origin(document: Fields, folder: Path) -> str | Path:
    """A LUT is found from the shot file's folder."""
    text = "" if document.get("origin") is None else document.take("origin", str).strip()
    return origin_name(text or GENERIC) or folder / text


def _relative(path: Path, folder: Path) -> str:
    whole = Path(os.path.normpath(path.absolute()))
    near = os.path.normpath(folder.absolute())
    return f"./{whole.relative_to(near).as_posix()}" if whole.is_relative_to(near) else str(whole)


def _finding(document: Fields) -> Finding | None:
    if document.get("found") is None:
        return None
    found = document.take("found", Fields)
    match str(found.get("likeliest")).lower(), found.get("confidence"), found.get("scenes"):
        case likeliest, float(confidence) | int(confidence), int(scenes) if (
            likeliest in FINDABLE and 0 <= confidence <= 1
        ):
            return Finding(likeliest, confidence, scenes)
    raise document.fault("what was found of the origin is damaged", "found")


def _shots(entries: list[Fields], frames: range) -> list[Shot]:
    by_first: dict[int, Fields] = {}
    for entry in entries:
        entry.allow_only("first", "name", "trims")
        first = entry.take("first", int)
        if first not in frames:
            raise entry.fault(f"frame {first} is outside the analysed frames, {frames[0]}-{frames[-1]}", "first")
        if by_first.setdefault(first, entry) is not entry:
            raise entry.fault(f"another shot starts at frame {first}", "first")
    firsts = sorted(by_first)
    if firsts[0] != frames.start:
        raise by_first[firsts[0]].fault(f"the first shot must start at frame {frames.start}", "first")
    return [
        Shot(range(first, stop), str(by_first[first].get("name") or ""), _trims(by_first[first]))
        for first, stop in zip(firsts, [*firsts[1:], frames.stop], strict=True)
    ]


def _trims(shot: Fields) -> dict[str, float]:
    if shot.get("trims") is None:
        return {}
    entry = shot.take("trims", Fields)
    entry.allow_only(*TRIMS)
    trims = {name: value for name, value in entry.items() if value is not None}
    for name, value in trims.items():
        try:
            OPTIONS[name].check(name, str(value) if isinstance(value, bool) else value)
        except InputError as error:
            raise entry.fault(str(error), name) from error
    return {name: float(value) for name, value in trims.items()}


def _index_at(parts: Sequence[Shot | Analysis], number: int) -> int:
    return bisect_right(parts, number, key=lambda part: part.frames.start) - 1


def _distances(signatures: Tensor, codes: Tensor) -> Tensor:
    return (signatures - signature(survey(codes).thumbnail).float()).abs().mean(-1)


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
