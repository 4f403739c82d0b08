"""`analyse`, `report` and `measure --reference`, beside a plain decode of their inputs. The HDR is ProRes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import torch

from nitlift.bench.default_look import PRORES
from nitlift.bench.row import Row, median_seconds
from nitlift.bench.whole_jobs import FRAME, beyond_start_up, nitlift_seconds, scene_clip, workspace
from nitlift.media.clips import ClipSource
from nitlift.render.file_jobs import convert_files
from nitlift.report.job import report_files
from nitlift.report.measuring import measure_files

_FRAMES, _MEASURED_FRAMES = 240, 48
_OF_PEER = "the time of a decode"


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    with scene_clip(width, height, _FRAMES, cut_at=_FRAMES // 2) as clip:
        yield from measure_clip(checkpoint, clip)


def measure_clip(checkpoint: Path, clip: Path) -> Iterator[Row]:
    numbers = ClipSource(clip, lambda line: None).numbers
    with workspace() as (folder, smallest):
        sdr_seconds, hdr = _decode_seconds(clip), folder / "hdr.mov"
        options = folder / "shots.json", "--model", checkpoint, "--device", "cpu", "--overwrite"
        seconds = beyond_start_up(lambda sdr: nitlift_seconds("analyse", sdr, *options), clip, smallest) / len(numbers)
        yield Row("analyse", seconds, FRAME, seconds / sdr_seconds, _OF_PEER)

        reported, measured = numbers[:_FRAMES], numbers[:_MEASURED_FRAMES]
        convert_files(clip, hdr, model=checkpoint, quality="draft", codec=PRORES.name, frames=reported)
        hdr_seconds = _decode_seconds(hdr)
        report = partial(report_files, hdr, folder / "qc.html", source=clip, source_frames=reported)
        seconds = median_seconds(report, 1) / len(reported)
        yield Row("report --source, with its page", seconds, FRAME, seconds / (sdr_seconds + hdr_seconds), _OF_PEER)
        job = partial(measure_files, hdr, reference=hdr, frames=measured, device="cpu")
        seconds = median_seconds(job, 1) / len(measured)
        yield Row("measure --reference", seconds, FRAME, seconds / (2 * hdr_seconds), _OF_PEER)


def _decode_seconds(clip: Path) -> float:
    """For a frame, by FFmpeg's library on as many threads."""

    def decode() -> None:
        with av.open(clip) as container:
            video = container.streams.video[0]
            video.codec_context.thread_type, video.codec_context.thread_count = "AUTO", torch.get_num_threads()
            for _ in container.decode(video):
                pass

    return median_seconds(decode, 1) / len(ClipSource(clip, lambda line: None).numbers)
