"""`degrade` from ProRes to ProRes by a curve, a LUT and an OCIO view, beside FFmpeg with a LUT, start-up aside."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from nitlift.bench.default_look import PRORES
from nitlift.bench.lut_peers import CUBE_NAME, SDR_CHAIN, transcode_seconds, write_table
from nitlift.bench.row import Row, Unmeasured
from nitlift.bench.whole_jobs import FRAME, beyond_start_up, nitlift_seconds, scene_clip, workspace
from nitlift.colour.transfer import pq_decode
from nitlift.errors import Error
from nitlift.media.clips import ClipSource
from nitlift.render.file_jobs import convert_files
from nitlift.tonemap.degrade import DEGRADATIONS

_FRAMES = 144
_OF_PEER = "the time of ffmpeg with lut3d"


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row | Unmeasured]:
    with scene_clip(width, height, _FRAMES) as clip:
        yield from measure_clip(checkpoint, clip)


def measure_clip(checkpoint: Path, clip: Path) -> Iterator[Row | Unmeasured]:
    source = ClipSource(clip, lambda line: None)
    frames = source.numbers[:_FRAMES]
    with workspace() as (folder, smallest_sdr):
        hdr, smallest, out = (folder / f"{name}.mov" for name in ("hdr", "smallest", "sdr"))
        convert = partial(convert_files, model=checkpoint, quality="draft", codec=PRORES.name, audio="none")
        convert(clip, hdr, frames=frames)
        convert(smallest_sdr, smallest)
        write_table(lambda signal: DEGRADATIONS["bt2446c"].to_sdr(pq_decode(signal)), folder)
        peer = partial(transcode_seconds, out=out, codec=PRORES, rate=source.rate, filters=SDR_CHAIN)
        try:
            plain = beyond_start_up(peer, hdr, smallest)
        except (Error, FileNotFoundError) as error:
            yield Unmeasured("degrade: ffmpeg", str(error))
            return
        yield Row("degrade: ffmpeg", plain / len(frames), FRAME, 1.0, _OF_PEER)
        for name, method in {"bt2446c": "bt2446c", "a LUT": str(folder / CUBE_NAME), "ocio2": "ocio2"}.items():
            seconds = beyond_start_up(partial(_degrade_seconds, method, out), hdr, smallest)
            yield Row(f"degrade: ours, by {name}", seconds / len(frames), FRAME, seconds / plain, _OF_PEER)


def _degrade_seconds(method: str, out: Path, hdr: Path) -> float:
    return nitlift_seconds("degrade", hdr, out, "--method", method, "--device", "cpu", "--overwrite")
