"""Small programmes for the tests of the report."""

import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import torch

from nitlift.colour.hdr import HDR_SPACES
from nitlift.colour.primaries import P3_D65
from nitlift.demo.scene import pan_across_scene
from nitlift.media.clips import check_output
from nitlift.media.clips.encoding.clip_writer import write_target
from nitlift.media.clips.encoding.target import Target
from nitlift.media.frame import Frame, Mastering
from nitlift.media.light_levels import LightMeter
from nitlift.media.pattern import Pattern
from nitlift.media.stills import write_still
from tests.support import scenery, write_pixels

FIRST, FRAMES, CUT = 1001, 12, 8
PQ = HDR_SPACES["pq"]


def sdr_frames():
    """A pan with a clipped sun, then a still scene with a white sign, between letterbox bars."""
    boxed = torch.nn.functional.pad((1.5 * scenery(56, 128) - 0.1).clamp(0, 1), (0, 0, 8, 8))
    boxed[:, 10:46, 72:] = 0.6  # white against a pure colour would ring past the peak in 4:2:0
    boxed[:, 16:40, 80:120] = 1
    return [*pan_across_scene(128, 72, CUT), *[boxed] * (FRAMES - CUT)]


def write_sequence(pattern, frames, pixel_type):
    for number, frame in enumerate(frames, FIRST):
        write_pixels(Pattern.parse(pattern).path(number), frame, pixel_type)
    return pattern


def write_hdr(name, frames, space=PQ, peak_nits=10000, meter=None):
    """Frames in nits, as a clip, a sequence or one still."""
    path, mastering = Path(name), Mastering(P3_D65, peak_nits)
    encoded = [Frame(number, space.encode(nits)) for number, nits in enumerate(frames, FIRST)]
    if path.suffix in (".mp4", ".mov"):
        target = Target(path, check_output(path.suffix, None, space), space, mastering, Fraction(24))
        with write_target(replace(target, frame_times=[None] * len(encoded)), meter or LightMeter(), print) as writer:
            for frame in encoded:
                writer.write(frame)
    else:
        pattern = Pattern.parse(path)
        for frame in encoded:
            write_still(pattern.path(frame.number) if pattern else path, frame, space, mastering, print)
    return path


def failures(output, status="FAIL"):
    """From each check that `nitlift report` printed with that status, to its frames."""
    found = re.findall(rf"^{status:8}(.{{20}}).*\(frames? (.*)\)$", output, re.MULTILINE)
    return {name.strip(): frames for name, frames in found}
