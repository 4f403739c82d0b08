"""`convert` of a clip, beside FFmpeg with `zscale`, `lut3d` and the same encoder. Start-up is left out."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from nitlift.bench.lut_peers import CHAIN, transcode_seconds, write_cube
from nitlift.bench.row import Row, Unmeasured
from nitlift.bench.whole_jobs import FRAME, best_in_turns, convert_seconds, workspace
from nitlift.errors import Error
from nitlift.media.clips import ClipSource
from nitlift.media.clips.encoding.codecs import Codec
from nitlift.media.file_options import STANDARD_OUTPUT
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.settings import Settings


def beside_ffmpeg(checkpoint: Path, clip: Path, quality: str, codecs: list[Codec]) -> Iterator[Row | Unmeasured]:
    source, draft = ClipSource(clip, lambda line: None), Converter(Settings(model=checkpoint, quality="draft"))
    with workspace() as (folder, smallest):
        write_cube(draft, draft.look_of_still(source.frame(0).signal), folder)
        for codec in codecs:
            is_piped, out = STANDARD_OUTPUT in codec.suffixes, folder / "out.mov"
            name = f"{quality} to {'a pipe' if is_piped else codec.name}"
            peer = partial(transcode_seconds, out=out, codec=codec, rate=source.rate, filters=CHAIN)
            job = partial(_seconds, checkpoint, Path(STANDARD_OUTPUT) if is_piped else out, quality, codec)
            try:
                plain, ours = best_in_turns(peer, job, source=clip, smallest=smallest)
            except (Error, FileNotFoundError) as error:
                yield Unmeasured(name, str(error))
                continue
            for who, seconds in (("ffmpeg", plain), ("ours", ours)):
                yield Row(f"{name}: {who}", seconds / len(source.numbers), FRAME, seconds / plain, "the time of ffmpeg")


def _seconds(checkpoint: Path, out: Path, quality: str, codec: Codec, clip: Path) -> float:
    return convert_seconds(clip, out, checkpoint, "--quality", quality, "--codec", codec.name, "--audio", "none")
