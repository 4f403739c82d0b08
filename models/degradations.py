"""Finding a degradation model by its name or its file: a curve or LUT of `tonemap`, or a synthesis checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from nitlift.colour.transfer import BT1886_GAMMA, power, pq_decode, pq_encode
from nitlift.errors import InputError
from nitlift.media.bars import without_bars
from nitlift.models.architectures.registry import ARCHITECTURES
from nitlift.models.catalogue import LEARNED, SYNTHESES, checkpoint_path
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.file_cache import once_per_version
from nitlift.models.model import Context, Model
from nitlift.models.network import NetworkModel
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.degrade import DEGRADATIONS, Degradation, lut_degradation

_DESCRIPTIONS = {name: method.description for name, method in DEGRADATIONS.items()} | {
    LEARNED: "The bundled synthesis network, which imitates a camera's SDR"
}
_MENU_ORDER = ("ocio2", "bt2446c", "clip", "bt2446a", "reinhard", "hable", "linear", "mu-law", LEARNED)
DESCRIPTIONS = {name: _DESCRIPTIONS[name] for name in (*_MENU_ORDER, *_DESCRIPTIONS)}
"""Saved nodes hold a position in this list, so later names follow those of the first release."""
_DIMMEST_WHITE_NITS = 10.0


def master_pq(nits: Tensor) -> Tensor:
    """What a synthesis network takes. Like the curves, it clips what is brighter than a master."""
    return pq_encode(nits.clamp(0, MASTER_PEAK_NITS))


class SdrModel(NetworkModel):
    """A model the other way, from `master_pq` to SDR codes. So a shot steadies its look too."""

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        # No pixel is brighter than it would be with white at 10 nits, which keeps black and bars black.
        ceiling = power(pq_decode(codes.amax(0)) / _DIMMEST_WHITE_NITS, 1 / BT1886_GAMMA).clamp_max(1)
        return self.out_codes(codes, context).nan_to_num_(0).clamp_min_(0).minimum(ceiling)

    def draft(self) -> Model:
        return self

    def curve_of(self, nits: Tensor) -> Callable[[Tensor], Tensor]:
        """From nits to SDR codes, with the look of this picture: for the picture itself, or for parts of it."""
        context = self.analyse(without_bars(master_pq(nits)))
        return lambda part: self.apply(master_pq(part), context)


@dataclass(frozen=True, kw_only=True)
class LearnedDegradation(Degradation):
    """`to_sdr` treats each picture as a still, with a look of its own."""

    model: SdrModel


def find_degradation(name: str | Path) -> Degradation:
    if is_learned(name):
        model = load_sdr_model(name)
        description = DESCRIPTIONS.get(str(name).lower(), f"The checkpoint {name}")
        return LearnedDegradation(str(name), description, lambda nits: model.curve_of(nits)(nits), model=model)
    if isinstance(name, str) and name.lower() in DEGRADATIONS:
        return DEGRADATIONS[name.lower()]
    if not Path(name).is_file():
        raise _not_found(name)
    return lut_degradation(Path(name))


def is_learned(name: str | Path) -> bool:
    return (isinstance(name, str) and name.lower() in SYNTHESES) or Path(name).suffix.lower() == ".safetensors"


def load_sdr_model(name: str | Path, device: str = "cpu") -> SdrModel:
    """Read once for as long as the file stays the same."""
    if Path(name).suffix and not Path(name).is_file():
        raise _not_found(name)
    return _load(checkpoint_path(name), device)


@once_per_version
def _load(path: Path, device: str) -> SdrModel:
    network = load_checkpoint(path).network
    if not ARCHITECTURES[network.architecture].makes_sdr:
        raise InputError(f"{path} makes HDR, being {network.architecture}; a degradation needs a synthesis checkpoint")
    return SdrModel(network.to(device))


def _not_found(name: str | Path) -> InputError:
    names = ", ".join(DESCRIPTIONS)
    return InputError(f"no degradation '{name}': give a LUT file, a synthesis checkpoint or one of {names}")
