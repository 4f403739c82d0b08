"""One pass over a programme, which keeps a row of numbers for each frame."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.primaries import BT709, BT2020, between, transform
from nitlift.colour.sdr import SdrSpace
from nitlift.errors import InputError
from nitlift.kernels.transfer_kernels import signed_bt1886
from nitlift.media.clips import CODECS
from nitlift.media.clips.encoding.encode import coded_size
from nitlift.media.frame import LightLevels
from nitlift.media.hdr_light import ABSURD_NITS
from nitlift.media.light_levels import whole_levels
from nitlift.quality.flicker import ITP_PER_PQ_CODE, Series, flicker
from nitlift.quality.scopes.overlays import preview
from nitlift.report import evidence, round_trip
from nitlift.report.footage import Footage, InspectedFrame
from nitlift.report.profile import Profile
from nitlift.report.programme import Programme
from nitlift.report.shot_table import FoundShot, ShotFinder
from nitlift.report.stated import Stated
from nitlift.report.viewing.pair import ViewedPair
from nitlift.report.viewing.watcher import Watcher
from nitlift.steps.finish import GAMUTS

_FINE_SAMPLES, _COARSE_SAMPLES = 130_000, 1 << 14


@dataclass(frozen=True)
class Findings:
    footage: Footage
    source: Footage | None
    profile: Profile
    stated: Stated
    columns: dict[str, Series]
    shots: list[FoundShot]

    @cached_property
    def cuts(self) -> list[int]:
        """The position of each shot's first frame, but for the first shot."""
        return [shot.first for shot in self.shots[1:]]

    @property
    def light_levels(self) -> LightLevels:
        return whole_levels(self.columns["MaxCLL"].max(), self.columns["MaxFALL"].max())

    def encoded_nits(self, name: str) -> Series:
        """The column MaxCLL or MaxFALL, less what the ringing of a codec for distribution can explain."""
        return self.columns[f"least {name}" if self.stated.rings else name]

    @property
    def status_of_a_guess(self) -> Literal["fail", "warning"]:
        """For a flash or a raised floor, which the source may have too."""
        return "fail" if self.source else "warning"


class Inspector:
    """Takes each HDR picture in order, with its source if there is one."""

    def __init__(self, profile: Profile, stated: Stated) -> None:
        self._profile, self._programme, self._rings = profile, Programme(), stated.rings
        self._has_hdr10plus = bool(stated.hdr10plus)
        self._block = evidence.CODEC_BLOCK_PIXELS if stated.is_lossy else 1
        self._shots, self._watcher = ShotFinder(), Watcher(profile.white)
        self._cells: dict[str, Tensor] = {}
        self._first_space: str | None = None

    def start_run(self) -> None:
        self._shots.end_run()
        self._programme.start_run()
        self._cells.clear()
        self._watcher = Watcher(self._profile.white)

    def add(self, picture: InspectedFrame, source: InspectedFrame | None) -> None:
        assert isinstance(picture.space, HdrSpace)
        profile, nits = self._profile, picture.nits
        self._first_space = self._first_space or picture.space.name
        height, width = _source_size(picture, source) if source else nits.shape[1:]
        fine_step = max(1, round(math.sqrt(height * width / _FINE_SAMPLES)))
        stride = max(1, math.isqrt(height * width // _COARSE_SAMPLES) // fine_step)
        fine = nits[:, :height:fine_step, :width:fine_step]
        sample = fine[:, ::stride, ::stride].contiguous()
        beyond = evidence.beyond_gamut(nits, GAMUTS[profile.gamut], self._block)
        row = self._programme.measure_hdr(picture) | self._shadow_steps("", sample) | evidence.sdr_ceiling(sample)
        row["black"], row["floor"] = evidence.black_and_floor(sample)
        row |= {
            "beyond_gamut": float(beyond.max()),
            "beyond_gamut_share": float((beyond > evidence.GAMUT_TOLERANCE_ITP).float().mean()),
            "gamut_blocks": beyond.numel(),
            "illegal": evidence.illegal_share(picture.signal) if picture.space.transfer in ("pq", "hlg") else 0.0,
            "bad_pixels": picture.bad_pixels,
            "other_space": picture.space.name != self._first_space,
            "absurd": float((sample.amax(0) > max(ABSURD_NITS, profile.peak)).float().mean()),
        }
        if self._rings:
            row["least MaxCLL"], row["least MaxFALL"] = evidence.light_without_ringing(picture.signal, picture.space)
        if self._has_hdr10plus:
            row |= evidence.percentile_bounds(picture.thinned_signal(fine_step)) | {"mean with bars": row["MaxFALL"]}
        if source:
            assert isinstance(source.space, SdrSpace)
            fine_codes = source.space.to_codes(source.thinned_signal(fine_step))
            fine_pair = ViewedPair(
                fine.contiguous(),
                fine_codes,
                transform(profile.white * between(BT709, BT2020), signed_bt1886(fine_codes)),
            )
            codes, direct = (each[:, ::stride, ::stride].contiguous() for each in (fine_codes, fine_pair.direct_nits))
            pair, step = ViewedPair(sample, codes, direct), fine_step * stride
            row |= self._beside_source(pair, picture.signal[:, :height:step, :width:step], row["sdr_stop"] > 0)
            row |= self._watcher.watch(fine_pair, pair)
        else:
            codes = preview(sample)
        self._programme.record(row)
        self._shots.add(picture.frame, sample, codes)

    def finish(self) -> tuple[dict[str, Series], list[FoundShot]]:
        columns = self._programme.finish()
        if "source_level" in columns:
            for span in self._programme.spans():
                columns["source_flicker"][span] = flicker(columns["source_level"][span])
        return columns, self._shots.finish()

    def _beside_source(self, pair: ViewedPair, signal: Tensor, is_clipped: bool) -> dict[str, float]:
        sample, direct = pair.nits, pair.direct_nits
        light = direct / self._profile.white
        shadow_nits, source_shadow_nits = round_trip.shadows(sample, direct)
        return self._shadow_steps("source_", direct) | {
            "shadow": shadow_nits,
            "source_shadow": source_shadow_nits,
            "source_level": float(pair.source_level.mean()) / ITP_PER_PQ_CODE,
            "source_flicker": 0.0,
            "round_trip": round_trip.round_trip_error(sample, light),
            "sdr_white": round_trip.direct_white_nits(sample, light, is_clipped=is_clipped),
            "retagged": round_trip.is_only_retagged(signal, pair.codes),
        }

    def _shadow_steps(self, prefix: str, sample: Tensor) -> dict[str, float]:
        cells = evidence.shadow_cells(sample)
        before, self._cells[prefix] = self._cells.get(prefix, cells), cells
        return {
            f"{prefix}rise": evidence.shadow_rise(cells, before),
            f"{prefix}fall": evidence.shadow_rise(before, cells),
        }


def _source_size(picture: InspectedFrame, source: InspectedFrame) -> tuple[int, int]:
    """Its height and width. A codec may have given the HDR more rows or columns."""
    (height, width), size = source.frame.display_shape, picture.frame.display_shape[::-1]
    padded = (
        coded_size(codec, width, height, is_interlaced=each) for codec in CODECS.values() for each in (False, True)
    )
    if size != (width, height) and size not in padded:
        raise InputError(f"the HDR is {picture.size}, but its source is {source.size}")
    return height, width
