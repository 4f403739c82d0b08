"""What an output is made from, as the two digests of its stamp."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from nitlift.errors import InputError
from nitlift.media.frame import Source
from nitlift.media.stamp import DIGEST_CHARACTERS
from nitlift.media.stills import StillSource
from nitlift.models.lsn_origin.classifier import GENERIC
from nitlift.models.origins import origin_digest
from nitlift.pipeline.analysis import model_digest
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.pipeline.shots import ShotFile
from nitlift.pipeline.timeline import REACH_FRAMES
from nitlift.render.matte import Matte
from nitlift.render.stages import shot_file_shift

_BLOCK_BYTES = 1 << 12
_STILL_BLOCKS, _CLIP_BLOCKS = 16, 256
_CLIP_END_BYTES = 1 << 22  # its index and its dates are at one end or the other


class Provenance:
    """Only content counts: a source may be copied or mounted elsewhere, and the device makes no difference."""

    def __init__(
        self, settings: Settings, input_space: str | None, matte: Matte | None, shots: ShotFile | None
    ) -> None:
        self._matte, self._shots = matte, shots
        picture = {name: float(value) if OPTIONS[name].limits else value for name, value in asdict(settings).items()}
        picture |= {"model": model_digest(settings.model), "device": None, "origin": origin_digest(settings.origin)}
        if picture["origin"] == GENERIC:
            del picture["origin"]  # stamps from before there were origins stay good
        config = os.environ.get("OCIO", "")
        ocio = file_digest(Path(config)) if Path(config).is_file() else config
        self._shared = [
            version("nitlift"),
            picture,
            input_space and input_space.lower(),
            ocio,
            bool(matte),
            bool(shots),
        ]
        self._sample = lru_cache(4 * REACH_FRAMES)(file_digest)
        self._shot_digests: dict[int, str] = {}

    def job(self, encoding: Iterable[object]) -> str:
        """`encoding` is all else that the files of the job share."""
        return _digest([*self._shared, *encoding])

    def made_from(self, source: Source, numbers: range) -> str:
        """Of the file that holds these frames."""
        return _digest(self._ingredients(source, numbers))

    def _ingredients(self, source: Source, numbers: range) -> Iterator[object]:
        yield numbers[0], numbers[-1]
        yield from self._frames(source, numbers, REACH_FRAMES)
        if self._matte:
            yield from self._frames(self._matte.source, self._matte.numbers(source, numbers), 0)
        if self._shots:
            shift = shot_file_shift(self._shots, source)
            for shot in self._shots.shots_within(range(numbers[0] + shift, numbers[-1] + shift + 1)):
                if (first := shot.frames.start) not in self._shot_digests:
                    self._shot_digests[first] = self._shots.digest(shot)
                yield self._shot_digests[first]

    def _frames(self, source: Source, numbers: range, reach: int) -> Iterator[str]:
        if not isinstance(source, StillSource):
            yield self._sample(source.paths[0], _CLIP_BLOCKS, _CLIP_END_BYTES)
            return
        if len(numbers) == 1:
            yield file_digest(source.path(numbers[0]))
        near = range(max(numbers[0] - reach, source.numbers.start), min(numbers[-1] + reach + 1, source.numbers.stop))
        yield from (self._sample(source.path(number), _STILL_BLOCKS, 8 * _BLOCK_BYTES) for number in near)


def file_digest(path: Path, blocks: int | None = None, end_bytes: int = 0) -> str:
    """Of a whole file or, with `blocks`, of its size, its two ends and that many blocks between them."""
    try:
        with path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if blocks is None or size <= 2 * (end_bytes + blocks * _BLOCK_BYTES):
                return hashlib.file_digest(file, "sha256").hexdigest()
            digest = hashlib.sha256(size.to_bytes(8))
            between = ((size * block // (blocks + 1), _BLOCK_BYTES) for block in range(1, blocks + 1))
            for start, count in ((0, end_bytes), *between, (size - end_bytes, end_bytes)):
                file.seek(start)
                digest.update(file.read(count))
            return digest.hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def clip_digest(path: Path) -> str:
    return file_digest(path, _CLIP_BLOCKS, _CLIP_END_BYTES)[:DIGEST_CHARACTERS]


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(json.dumps(part, sort_keys=True, default=str).encode() + b"\n")
    return digest.hexdigest()[:DIGEST_CHARACTERS]
