"""One frame's way from HDR to SDR: a degradation model and, if a quality is given, the JPEG stage."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from nitlift.backends.devices import computed_on, download, kernel_device
from nitlift.colour.hdr import HdrSpace
from nitlift.errors import InputError
from nitlift.kernels.bands import in_bands
from nitlift.kernels.transfer_kernels import fastest
from nitlift.models.degradations import LearnedDegradation, find_degradation, master_pq
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import Settings
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade_kernels import KERNELS
from nitlift.tonemap.jpeg_damage import jpeg
from nitlift.tonemap.tabulated import Tabulated


@dataclass(frozen=True)
class JpegStage:
    quality: int | None

    def __post_init__(self) -> None:
        if self.quality is not None and (isinstance(self.quality, bool) or self.quality not in range(1, 101)):
            raise InputError(f"the JPEG quality must be a whole number from 1 to 100, not {self.quality!r}")

    def __call__(self, codes: Tensor) -> Tensor:
        return codes if self.quality is None else jpeg(codes, int(self.quality))


class Degrader:
    def __init__(self, method: str | Path, jpeg_quality: int | None = None, device: str = "auto") -> None:
        self._method, self._jpeg = find_degradation(method), JpegStage(jpeg_quality)
        settings = Settings(model=method, raw=True, device=device)
        self.converter = (
            Converter(settings, self._method.model) if isinstance(self._method, LearnedDegradation) else None
        )
        """For a model whose look depends on the picture. With it, a timeline finds looks in frames of `master_pq`."""
        self.device = self.converter.device if self.converter else kernel_device(settings.device)
        self._tables: dict[HdrSpace, Tabulated] = {}

    def to_sdr(self, nits: Tensor, look: Look | None = None) -> Tensor:
        """Without a look, the picture is a still. The codes stay on the GPU if the nits were there."""
        if self.converter:
            pq_code = master_pq(nits)
            codes = self.converter.render(pq_code, look or self.converter.look_of_still(pq_code))
        elif self.device == "cpu":
            codes = KERNELS[self._method](nits) if self._method in KERNELS else in_bands(self._method.to_sdr, nits)
        else:
            codes = computed_on(self.device, self._method.to_sdr, nits, MASTER_PEAK_NITS)
        return self._jpeg(download(codes) if nits.is_cpu else codes)

    def tabulated(self, space: HdrSpace) -> Callable[[Tensor], Tensor] | None:
        """From the signal, nearly as `to_sdr` and many times as fast, where OpenColorIO would run on the CPU."""
        if not (self._method.needs_ocio and self.device == "cpu" and space.transfer in ("pq", "hlg")):
            return None
        if space not in self._tables:
            self._tables = {space: Tabulated(lambda signal: self._method.to_sdr(fastest(space.decode)(signal)))}
        table = self._tables[space]
        return lambda signal: self._jpeg(table(signal))
