"""One pass over a programme, which keeps a row of numbers for each frame."""

from collections import deque
from dataclasses import dataclass

from torch import Tensor

from nitlift.colour.hdr import HdrSpace
from nitlift.colour.primaries import luminance
from nitlift.colour.sdr import SdrSpace, sdr_to_light
from nitlift.errors import InputError
from nitlift.kernels.transfer import pq_encode
from nitlift.media.clips import CODECS
from nitlift.media.clips.encode import coded_size
from nitlift.media.frame import LightLevels
from nitlift.pipeline.cuts import CUT_REACH_FRAMES, is_cut
from nitlift.quality.flicker import Series, flicker
from nitlift.quality.light_levels import whole_levels
from nitlift.quality.scopes.densities import thinned
from nitlift.quality.scopes.overlays import preview
from nitlift.report import evidence, round_trip
from nitlift.report.footage import Footage, Picture
from nitlift.report.profile import Profile
from nitlift.report.programme import Programme
from nitlift.report.stated import Stated
from nitlift.steps.finish import GAMUTS

_SAMPLES = 1 << 14
_ABSURD_NITS = 4200.0  # past any mastering display: where SDR's top tenth lands when it is read as PQ


@dataclass(frozen=True)
class Findings:
    footage: Footage
    source: Footage | None
    profile: Profile
    stated: Stated
    columns: dict[str, Series]
    cuts: list[int]
    """The position of each shot's first frame, but for the first shot."""
    seen_before_encoding: bool = False
    encoded_levels: LightLevels | None = None
    """Those of the finished clip, in that case."""

    @property
    def light_levels(self) -> LightLevels:
        return self.encoded_levels or whole_levels(self.columns["MaxCLL"].max(), self.columns["MaxFALL"].max())


class Inspector:
    """Takes each HDR picture in order, with its source if there is one."""

    def __init__(self, profile: Profile, *, is_decoded_clip: bool) -> None:
        self._profile, self._programme = profile, Programme()
        self._block = evidence.CODEC_BLOCK_PIXELS if is_decoded_clip else 1
        self._thumbnails: deque[Tensor] = deque(maxlen=2 * CUT_REACH_FRAMES)
        self._cells: dict[str, Tensor] = {}
        self._cuts: list[int] = []
        self._first_space: str | None = None
        self._count = 0

    def start_run(self) -> None:
        self._end_run()
        self._programme.start_run()
        self._cuts += [self._count] if self._count else []

    def add(self, picture: Picture, source: Picture | None) -> None:
        assert isinstance(picture.space, HdrSpace)
        profile, nits = self._profile, picture.nits
        self._first_space = self._first_space or picture.space.name
        region = _source_region(picture, source) if source else ...
        sample = thinned(nits[region], _SAMPLES)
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
            "absurd": float((sample.amax(0) > max(_ABSURD_NITS, profile.peak)).float().mean()),
        }
        if source:
            assert isinstance(source.space, SdrSpace)
            codes = source.space.to_codes(thinned(source.signal, _SAMPLES))
            row |= self._beside_source(sample, thinned(picture.signal[region], _SAMPLES), codes, row["sdr_stop"] > 0)
        else:
            codes = preview(sample)
        self._programme.record(row)
        self._count += 1
        self._thumbnails.append(evidence.thumbnail(codes.clamp(0, 1)))
        self._look_for_cut(CUT_REACH_FRAMES)

    def finish(self) -> tuple[dict[str, Series], list[int]]:
        """The columns, and the cuts."""
        self._end_run()
        columns = self._programme.finish()
        if "source_level" in columns:
            for span in self._programme.spans():
                columns["source_flicker"][span] = flicker(columns["source_level"][span])
        return columns, sorted(self._cuts)

    def _beside_source(self, sample: Tensor, signal: Tensor, codes: Tensor, is_clipped: bool) -> dict[str, float]:
        light = sdr_to_light(codes)
        direct = self._profile.white * light
        shadow_nits, source_shadow_nits = round_trip.shadows(sample, direct)
        return self._shadow_steps("source_", direct) | {
            "shadow": shadow_nits,
            "source_shadow": source_shadow_nits,
            "source_level": float(pq_encode(luminance(direct)).mean()),
            "source_flicker": 0.0,
            "round_trip": round_trip.round_trip_error(sample, light),
            "sdr_white": round_trip.direct_white_nits(sample, light, is_clipped=is_clipped),
            "retagged": round_trip.is_only_retagged(signal, codes),
        }

    def _shadow_steps(self, prefix: str, sample: Tensor) -> dict[str, float]:
        cells = evidence.shadow_cells(sample)
        before, self._cells[prefix] = self._cells.get(prefix, cells), cells
        return {
            f"{prefix}rise": evidence.shadow_rise(cells, before),
            f"{prefix}fall": evidence.shadow_rise(before, cells),
        }

    def _look_for_cut(self, frames_after: int) -> None:
        recent = list(self._thumbnails)
        before, after = recent[:-frames_after][-CUT_REACH_FRAMES:], recent[-frames_after:]
        if before and is_cut(before, after):
            self._cuts.append(self._count - frames_after)

    def _end_run(self) -> None:
        for frames_after in range(1, CUT_REACH_FRAMES):
            self._look_for_cut(frames_after)
        self._thumbnails.clear()
        self._cells.clear()


def _source_region(picture: Picture, source: Picture) -> tuple[slice, ...]:
    """The part of the HDR picture that is the source: a codec may have needed more rows or columns."""
    (_, height, width), size = source.signal.shape, tuple(picture.signal.shape)[:0:-1]
    if size != (width, height) and all(size != coded_size(codec, width, height) for codec in CODECS.values()):
        raise InputError(f"the HDR is {picture.size}, but its source is {source.size}")
    return slice(None), slice(height), slice(width)
