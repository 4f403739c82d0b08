"""What an output is made from, as the digests of its stamp."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.metadata import version
from io import FileIO
from pathlib import Path

from nitlift.errors import InputError
from nitlift.media.clips import ClipSource
from nitlift.media.frame import Source
from nitlift.media.stamp import DIGEST_CHARACTERS, SOURCE_CHARACTERS, FileStamp
from nitlift.media.stills import StillSource
from nitlift.models.model import GENERIC
from nitlift.models.origins import origin_digest
from nitlift.pipeline.analysis import model_digest
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.pipeline.shots import ShotFile
from nitlift.pipeline.timeline import REACH_FRAMES
from nitlift.render.sources.inputs import file_of
from nitlift.render.sources.matte import Matte

_BLOCK_BYTES = 1 << 12
_STILL_BLOCKS, _CLIP_BLOCKS = 16, 256
_CLIP_END_BYTES = 1 << 22  # its index and its dates are at one end or the other
_PIECE_BYTES = 1 << 22


class Provenance:
    """Only content counts: a source may be copied or mounted elsewhere, and the device makes no difference."""

    def __init__(
        self, settings: Settings, input_space: str | None, matte: Matte | None, shots: ShotFile | None
    ) -> None:
        self._matte, self._shots = matte, shots
        picture = {name: float(value) if OPTIONS[name].limits else value for name, value in settings.stamped().items()}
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
        self._whole, self._piece = cache(file_digest), cache(_piece_digest)
        self._shot_digests: dict[int, str] = {}

    def job(self, encoding: Iterable[object]) -> str:
        """`encoding` is all else that the files of the job share."""
        return _digest([*self._shared, *encoding])

    def stamp(self, job: str, source: Source, numbers: range) -> FileStamp:
        """Of the file that holds these frames. Each byte of them counts, and samples of the frames around them."""
        sampled = _digest(self._sampled(source, numbers))
        whole = (digest for read in self._read(source, numbers) for digest in self._every_byte(*read))
        first = next(self._samples(source, source.numbers[:1], 0))
        version = _digest([source.numbers.start, source.numbers.stop, first])[:SOURCE_CHARACTERS]
        return FileStamp(job, _digest([sampled, *whole]), version, sampled)

    def quick_digest(self, source: Source, numbers: range) -> str:
        """For naming scratch files: the source's dates stand in for the bytes that are not sampled."""
        files = dict.fromkeys(file_of(source, number) for number in _near(source, numbers, REACH_FRAMES))
        return _digest([*self._sampled(source, numbers), *(path.stat().st_mtime_ns for path in files)])

    def _read(self, source: Source, numbers: range) -> Iterator[tuple[Source, range, int]]:
        """Each source of these frames, its own frames, and how many on each side bear on them."""
        yield source, numbers, REACH_FRAMES
        if self._matte:
            yield self._matte.source, self._matte.numbers(source, numbers), 0

    def _sampled(self, source: Source, numbers: range) -> Iterator[object]:
        """Stamps of format 1 hold the digest of exactly this."""
        yield numbers[0], numbers[-1]
        for read in self._read(source, numbers):
            yield from self._samples(*read)
        if self._shots:
            shift = self._shots.shift_from(source.numbers)
            for shot in self._shots.shots_within(range(numbers[0] + shift, numbers[-1] + shift + 1)):
                if (first := shot.frames.start) not in self._shot_digests:
                    self._shot_digests[first] = self._shots.digest(shot)
                yield self._shot_digests[first]

    def _samples(self, source: Source, numbers: range, reach: int) -> Iterator[str]:
        if not isinstance(source, StillSource):
            yield self._sample(source.paths[0], _CLIP_BLOCKS, _CLIP_END_BYTES)
            return
        if len(numbers) == 1:
            yield self._whole(source.path(numbers[0]))
        for number in _near(source, numbers, reach):
            yield self._sample(source.path(number), _STILL_BLOCKS, 8 * _BLOCK_BYTES)

    def _every_byte(self, source: Source, numbers: range, reach: int) -> Iterator[str]:
        if not isinstance(source, ClipSource):
            yield from (self._whole(file_of(source, number)) for number in numbers)
            return
        path = source.paths[0]
        own, near = (
            _pieces(source.index.byte_span(frames, source.file_bytes))
            for frames in (numbers, _near(source, numbers, reach))
        )
        yield from (self._piece(path, piece, is_whole=piece in own) for piece in near)


def _near(source: Source, numbers: range, reach: int) -> range:
    return range(max(numbers[0] - reach, source.numbers.start), min(numbers[-1] + reach + 1, source.numbers.stop))


def _pieces(span: range) -> range:
    return range(span.start // _PIECE_BYTES, -(-span.stop // _PIECE_BYTES))


def _piece_digest(path: Path, piece: int, *, is_whole: bool) -> str:
    digest, step = hashlib.sha256(), _PIECE_BYTES // _STILL_BLOCKS
    with _reading(path) as file:
        for start in range(piece * _PIECE_BYTES, (piece + 1) * _PIECE_BYTES, step):
            file.seek(start)
            digest.update(file.read(step if is_whole else _BLOCK_BYTES))
    return digest.hexdigest()


def file_digest(path: Path, blocks: int | None = None, end_bytes: int = 0) -> str:
    """Of a whole file or, with `blocks`, of its size, its two ends and that many blocks between them."""
    with _reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        if blocks is None or size <= 2 * (end_bytes + blocks * _BLOCK_BYTES):
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(size.to_bytes(8))
        between = ((size * block // (blocks + 1), _BLOCK_BYTES) for block in range(1, blocks + 1))
        for start, count in ((0, end_bytes), *between, (size - end_bytes, end_bytes)):
            file.seek(start)
            digest.update(file.read(count))
        return digest.hexdigest()


def clip_digest(path: Path) -> str:
    """For naming scratch files, as `Provenance.quick_digest`."""
    return _digest([file_digest(path, _CLIP_BLOCKS, _CLIP_END_BYTES), path.stat().st_mtime_ns])


@contextmanager
def _reading(path: Path) -> Iterator[FileIO]:
    try:
        with path.open("rb", buffering=0) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(json.dumps(part, sort_keys=True, default=str).encode() + b"\n")
    return digest.hexdigest()[:DIGEST_CHARACTERS]
