"""What an output is made from, as the digests of its stamp."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from nitlift.media.digests import file_digest, sampled_clip_digest
from nitlift.media.frame_source import Source
from nitlift.media.stamp import DIGEST_CHARACTERS, SOURCE_CHARACTERS, FileStamp
from nitlift.models.origins import origin_digest
from nitlift.pipeline.analysis import model_digest
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.pipeline.shots import ShotFile
from nitlift.pipeline.timeline import REACH_FRAMES
from nitlift.render.sources.matte import Matte


class Provenance:
    """Only content counts: a source may be copied or mounted elsewhere, and the device makes no difference."""

    def __init__(
        self, settings: Settings, input_space: str | None, matte: Matte | None, shots: ShotFile | None
    ) -> None:
        self._matte, self._shots = matte, shots
        picture = {name: float(value) if OPTIONS[name].limits else value for name, value in asdict(settings).items()}
        picture |= {"model": model_digest(settings.model), "device": None, "origin": origin_digest(settings.origin)}
        config, space = os.environ.get("OCIO", ""), input_space and input_space.lower()
        ocio = file_digest(Path(config)) if Path(config).is_file() else config
        self._shared = [version("nitlift"), picture, space, ocio, bool(matte), bool(shots)]
        self._shot_digests: dict[int, str] = {}

    def job(self, encoding: Iterable[object]) -> str:
        """`encoding` is all else that the files of the job share."""
        return _digest([*self._shared, *encoding])

    def stamp(self, job: str, source: Source, numbers: range) -> FileStamp:
        """Of the file that holds these frames. Each byte of them counts, and samples of the frames around them."""
        whole = (digest for each, *frames in self._read(source, numbers) for digest in each.whole_digests(*frames))
        first, ends = source.numbers[:1], (source.numbers.start, source.numbers.stop)
        version = _digest([*ends, *source.sampled_digests(first), *source.whole_digests(first, first)])
        return FileStamp(job, _digest([*self._sampled(source, numbers), *whole]), version[:SOURCE_CHARACTERS])

    def quick_digest(self, source: Source, numbers: range) -> str:
        """For naming scratch files: the source's dates stand in for the bytes that are not sampled."""
        files = dict.fromkeys(map(source.path, _near(source, numbers)))
        return _digest([*self._sampled(source, numbers), *(path.stat().st_mtime_ns for path in files)])

    def _read(self, source: Source, numbers: range) -> Iterator[tuple[Source, range, range]]:
        """Each source of these frames, its own frames, and all its frames that bear on them."""
        yield source, numbers, _near(source, numbers)
        if self._matte:
            yield self._matte.source, (own := self._matte.numbers(source, numbers)), range(own[0], own[-1] + 1)

    def _sampled(self, source: Source, numbers: range) -> Iterator[object]:
        yield numbers[0], numbers[-1]
        for each, _, near in self._read(source, numbers):
            yield from each.sampled_digests(near)
        if self._shots:
            shift = self._shots.shift_from(source.numbers)
            for shot in self._shots.shots_within(range(numbers[0] + shift, numbers[-1] + shift + 1)):
                if (first := shot.frames.start) not in self._shot_digests:
                    self._shot_digests[first] = self._shots.digest(shot)
                yield self._shot_digests[first]


def _near(source: Source, numbers: range) -> range:
    whole = source.numbers
    return range(max(numbers[0] - REACH_FRAMES, whole.start), min(numbers[-1] + REACH_FRAMES + 1, whole.stop))


def clip_digest(path: Path) -> str:
    """For naming scratch files, as `Provenance.quick_digest`."""
    return _digest([sampled_clip_digest(path), path.stat().st_mtime_ns])


def _digest(parts: Iterable[object]) -> str:
    digest, encoder = hashlib.sha256(), json.JSONEncoder(sort_keys=True, default=str)
    for part in parts:
        digest.update(encoder.encode(part).encode() + b"\n")
    return digest.hexdigest()[:DIGEST_CHARACTERS]
