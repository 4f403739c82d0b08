"""One shot: its tables, their check against the render, and the text of their files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.sdr import REC709, SdrSpace
from nitlift.media.frame import Note
from nitlift.media.frame_source import Source
from nitlift.ocio_configs.bake.check import Checker
from nitlift.ocio_configs.bake.destinations import BakedShot
from nitlift.ocio_configs.bake.formats import lut_text
from nitlift.ocio_configs.bake.shots_to_bake import ShotToBake
from nitlift.ocio_configs.bake.table import bake_tables
from nitlift.pipeline.converter import Converter
from nitlift.pipeline.repair import repair
from nitlift.render.frame_range import format_frames, spread


@dataclass(frozen=True)
class Baker:
    source: Source
    source_name: str
    normal: Converter
    draft: Converter
    own_space: SdrSpace | None
    """That of the source's signal, if the LUT takes this and not SDR codes."""
    output: HdrSpace
    size: int
    checked_frames: int | None
    note: Note

    def bake(self, shot: ShotToBake, files: BakedShot, at: Callable[[int], None]) -> tuple[BakedShot, dict[Path, str]]:
        normal = self.normal.with_settings(shot.settings)
        draft = self.draft.with_settings(replace(shot.settings, quality="draft", deband=False))
        look = shot.typical_look(draft)

        def to_nits(signal: Tensor) -> Tensor:
            return draft.render((self.own_space or REC709).to_codes(signal), look)

        suffix, has_toe = files.file.suffix.lower(), is_linear((self.own_space or REC709).to_linear, 1 / 255)
        if has_toe and suffix == ".cube":
            self.note(
                "the source's shadows need a shaper, which FFmpeg and LUT boxes do not read in a .cube; "
                "for those, bake a .csp or use --lut-input rec709"
            )
        table, back = bake_tables(to_nits, self.output, self.size, has_toe=has_toe, inverse=bool(files.inverse))
        checker, checked = Checker(table, back, self.output), spread(shot.frames, self.checked_frames)
        runs = [shot.frames] if len(checked) == len(shot.frames) else [range(n, n + 1) for n in checked]
        for frame in (frame for run in runs for frame in self.source.read(run)):
            signal = repair(frame.signal)[0]
            codes = (frame.readings.sdr or REC709).to_codes(signal)  # analysis has refused HDR
            nits = normal.render(codes, shot.look(frame.number, normal))
            checker.add(frame.number, signal if self.own_space else codes, nits)
            at(frame.number)

        sdr = "its own RGB" if self.own_space else "rec709"
        title = f"nitlift: {self.source_name[:60]}, frames {format_frames(shot.frames)}, from"
        texts = {files.file: lut_text(suffix, table, f"{title} {sdr} to {self.output.name}")}
        if files.inverse and back:
            texts[files.inverse] = lut_text(suffix, back, f"{title} {self.output.name} to {sdr}")
        return replace(files, check=checker.result()), texts


def is_linear(curve: Callable[[Tensor], Tensor], near: float) -> bool:
    """Whether a grey of twice this level gives twice as much."""
    once, twice = curve(torch.tensor([near, 2 * near]).expand(3, 1, 2).contiguous())[1, 0].tolist()
    return bool(abs(twice - 2 * once) < 0.02 * abs(once))
