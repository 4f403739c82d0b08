"""A trained synthesis network as a degradation model."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from nitlift.colour.transfer import BT1886_GAMMA, power, pq_decode, pq_encode
from nitlift.models.model import Context, Latitude, Model
from nitlift.models.network import Network
from nitlift.models.tiled import run_in_tiles
from nitlift.quality.bars import without_bars
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS

_DIMMEST_WHITE_NITS = 10.0


def master_pq(nits: Tensor) -> Tensor:
    """What the network takes. Like the curves, it clips what is brighter than a master."""
    return pq_encode(nits.clamp(0, MASTER_PEAK_NITS))


@dataclass(frozen=True)
class SdrModel:
    """The two steps of a `Model`, the other way: from `master_pq` to SDR codes. So a shot steadies its look too."""

    network: Network
    has_context = True
    latitude = Latitude()

    def analyse(self, codes: Tensor) -> Context:
        return self.network.context_of(codes[None])

    def apply(self, codes: Tensor, context: Context) -> Tensor:
        # No pixel is brighter than it would be with white at 10 nits, which keeps black and bars black.
        ceiling = power(pq_decode(codes.amax(0)) / _DIMMEST_WHITE_NITS, 1 / BT1886_GAMMA).clamp_max(1)
        return run_in_tiles(self.network, codes, context).nan_to_num_(0).clamp_min_(0).minimum(ceiling)

    def draft(self) -> Model:
        return self

    def curve_of(self, nits: Tensor) -> Callable[[Tensor], Tensor]:
        """From nits to SDR codes, with the look of this picture: for the picture itself, or for parts of it."""
        context = self.analyse(without_bars(master_pq(nits)))
        return lambda part: self.apply(master_pq(part), context)
