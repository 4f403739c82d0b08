"""A job, and its division into tasks. The plan is arithmetic, so it is as small for a feature as for a shot."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from nitlift.errors import InputError
from nitlift.files import read_text
from nitlift.schemas import validated

FORMAT_VERSION = 1
DEFAULT_CHUNK_FRAMES = 240
STEPS = ("analyse", "render", "join")

_PATH_OPTIONS = ("model", "origin", "matte", "shots")
_MAX_CHUNKS_A_PIECE = 10  # analysis reads about 250 frames beyond its own, so longer pieces waste less
_MIN_PIECES = 16


@dataclass(frozen=True)
class Job:
    """One source and its output. Paths are absolute, since workers start in folders of their own."""

    source: str
    output: str
    options: dict[str, Any] = field(default_factory=dict)
    """Keywords of `convert_files`, as JSON holds them."""
    chunk_frames: int = DEFAULT_CHUNK_FRAMES
    ocio: str = ""
    """The submitter's $OCIO."""

    @property
    def work_folder(self) -> Path:
        """Beside the output, where every worker can reach it. The join removes it."""
        output = Path(self.output)
        return output.with_name(f".nitlift-work-{hashlib.sha256(os.fsencode(output.name)).hexdigest()[:12]}")


@dataclass(frozen=True)
class Plan:
    job: Job
    frames: range
    digest: str
    """Of the settings, the checkpoint and nitlift's version, which each worker must share."""

    def task_count(self, step: str) -> int:
        chunks = -(-len(self.frames) // self.job.chunk_frames)
        return {"analyse": -(-chunks // _chunks_a_piece(chunks)), "render": chunks, "join": 1}[step]

    def chunk(self, index: int) -> range:
        """Chunks are of equal length, to within a frame."""
        count, total = self.task_count("render"), len(self.frames)
        return self.frames[index * total // count : (index + 1) * total // count]

    def chunks_of(self, piece: int) -> range:
        """The chunks that one analyse task serves."""
        count = self.task_count("render")
        return range(count)[piece * _chunks_a_piece(count) :][: _chunks_a_piece(count)]

    def piece_of(self, chunk: int) -> int:
        return chunk // _chunks_a_piece(self.task_count("render"))

    def to_json(self) -> str:
        frames = [self.frames.start, self.frames.stop, self.frames.step]
        record = {"version": FORMAT_VERSION, "job": asdict(self.job), "frames": frames, "digest": self.digest}
        return json.dumps(record, indent=1)


def read_plan(path: Path, path_mapping: Path | None = None) -> Plan:
    """`path_mapping` is an OpenJD session's rules, for a worker that mounts the storage elsewhere."""
    text, rules_text = read_text(path), read_text(path_mapping) if path_mapping else "{}"
    try:
        record, rules = json.loads(text), json.loads(rules_text).get("path_mapping_rules", [])
        if record["version"] != FORMAT_VERSION:
            raise ValueError(f"it has format {record['version']}; upgrade nitlift on this worker")
        job = validated(record["job"], Job)
        paths = {name: _mapped(job.options[name], rules) for name in _PATH_OPTIONS if job.options.get(name)}
        source, output, ocio = (_mapped(text, rules) for text in (job.source, job.output, job.ocio))
        job = replace(job, source=source, output=output, ocio=ocio, options=job.options | paths)
        return Plan(job, range(*record["frames"]), record["digest"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read the plan {path}: {error}") from error


def _mapped(text: str, rules: list[dict[str, str]]) -> str:
    for rule in sorted(rules, key=lambda rule: -len(rule["source_path"])):
        path = (PureWindowsPath if rule["source_path_format"].upper() == "WINDOWS" else PurePosixPath)(text)
        if path.is_relative_to(rule["source_path"]):
            return str(Path(rule["destination_path"], *path.relative_to(rule["source_path"]).parts))
    return text


def _chunks_a_piece(chunks: int) -> int:
    return min(max(chunks // _MIN_PIECES, 1), _MAX_CHUNKS_A_PIECE)
