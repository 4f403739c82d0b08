"""Follows a programme beside its source, and gives each frame's figures."""

import numpy as np

from nitlift.quality.flicker import Series
from nitlift.report.viewing import added_light, grade, graphics, highlight_faults
from nitlift.report.viewing.highlight_faults import FLICKER_REACHES_FRAMES
from nitlift.report.viewing.pair import Plane, ViewedPair

GRAPHICS_LIMIT = 2.0  # times reference white


class Watcher:
    """Takes the frames of one run, in order."""

    def __init__(self, white_nits: float) -> None:
        self._white_nits, self._flicker = white_nits, highlight_faults.HighlightFlicker()
        self._curve: Plane | None = None
        self._pairs: tuple[ViewedPair, ViewedPair] | None = None

    def watch(self, fine: ViewedPair, coarse: ViewedPair) -> dict[str, float]:
        """`fine` has enough pixels to show the strokes of a subtitle, and `coarse` enough for statistics."""
        self._flicker.add(fine)
        before, self._curve = self._curve, grade.tone_curve(coarse)
        (fine_before, coarse_before), self._pairs = self._pairs or (fine, coarse), (fine, coarse)
        is_comparable = fine_before.codes.shape == fine.codes.shape
        is_fade = is_comparable and added_light.is_fade(coarse_before, coarse)
        may_glare = fine.y_nits.max() > GRAPHICS_LIMIT * self._white_nits
        return {
            "blotches": float(highlight_faults.blotches(fine).mean()),
            **{f"highlight_flicker_{reach}": self._flicker.share(reach) for reach in FLICKER_REACHES_FRAMES},
            "blinking": added_light.blinking_share(fine_before, fine) if is_comparable else 0.0,
            "fade_steepness": added_light.fade_steepness(fine_before, fine) if is_fade else 0.0,
            "graphics": graphics.graphics_nits(fine) if may_glare else 0.0,
            "grain": highlight_faults.grain_gain(fine),
            "shadow_stops": grade.shadow_stops(coarse),
            "skin_loss": grade.skin_saturation_lost(coarse),
            "look_step": 0.0 if before is None else grade.look_step(self._curve, before),
        }


def highlight_flicker(columns: dict[str, Series]) -> Series:
    """Each frame's flickering share. The watcher can tell it only some frames later, so its columns lag."""
    lagging = [np.roll(columns[f"highlight_flicker_{reach}"], -reach) for reach in FLICKER_REACHES_FRAMES]
    return np.asarray(np.max(lagging, axis=0))
