"""`nitlift analyse`."""

import argparse
from typing import Any

from nitlift.cli.commands.convert_command import add_input_options, parse_rate
from nitlift.cli.job_log import open_job
from nitlift.cli.options import add_settings, add_task_options


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="a clip, a still, or a sequence such as shot.####.dpx")
    parser.add_argument("output", metavar="SHOTS.json", help="the shot file to write")
    add_settings(parser, only=("model", "origin", "quality", "deband", "device", "precision"))
    files = parser.add_argument_group("the files")
    files.add_argument("--cuts", metavar="FILE", help="take the cuts from an EDL, an .otio or another shot file")
    files.add_argument("--rate", metavar="FPS", type=parse_rate, help="the frame rate of timecodes, if IN gives none")
    add_input_options(files, "rec709, srgb, linear")
    files.add_argument("--update", action="store_true", help="analyse again, keeping the file's cuts and trims")
    files.add_argument("--overwrite", action="store_true", help="replace SHOTS.json, and its trims, if it exists")
    add_task_options(parser)


def run(source: str, output: str, log: str, threads: int | None, **options: Any) -> None:
    from nitlift.models.model import GENERIC
    from nitlift.render.analyse import analyse_files

    notes: dict[str, None] = {}
    with open_job(log, threads) as events:
        with events.progress() as progress:
            shots = analyse_files(source, output, progress=progress, note=notes.setdefault, **options)
        for note in notes:
            events.note(note)
        if shots.finding:
            events.summary(f"origin found: {shots.finding}")
            if shots.finding.origin not in (shots.origin, GENERIC):
                events.summary(f"the shot file has the origin {shots.origin}; --origin auto takes what was found")
        count = len(shots.shots)
        events.done(f"wrote {count} shot{'s' * (count != 1)} to {output}", output=output, shots=count)
