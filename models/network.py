"""What a network declares, so that it trains and converts with no other code. LSN alone has fast paths of its own."""

from torch import Tensor, nn
from torch.nn import functional

from nitlift.models.architectures.lsn.tones import GRID
from nitlift.models.model import Context


class Network(nn.Module):
    """Codes (batch, 3, height, width) to unclamped codes: SDR to BT.2020 PQ or, for the synthesis network, back."""

    overview_size: tuple[int, int] | None = GRID
    """The grid on which `analyse` sees a picture of any size, in training and in use. None if it has no context."""
    reach_pixels = 0
    """How far one pixel bears on others, given the context. A multiple of `alignment_pixels`."""
    alignment_pixels = 1
    tile_pixels = 1 << 16

    def __init__(self, architecture: str) -> None:
        super().__init__()
        self.architecture = architecture

    def initialise(self) -> None:
        """Set the weights that training starts from, where torch's defaults will not do."""

    def analyse(self, overview: Tensor) -> Context:
        return {}

    def forward(self, codes: Tensor, context: Context) -> Tensor:
        raise NotImplementedError

    def loss(self, out: Tensor, target: Tensor) -> Tensor:
        return functional.l1_loss(out, target)

    def context_of(self, codes: Tensor) -> Context:
        """Pixels are picked and not averaged, so a proxy has the tones of the full picture, and its look."""
        if self.overview_size is None:
            return {}
        return self.analyse(functional.interpolate(codes, self.overview_size, mode="nearest-exact"))
