"""The mid branch's view of the whole picture: a condition vector."""

from torch import Tensor, nn
from torch.nn import functional

CONDITION_WIDTH = 32
LEAK = 0.1


class PictureCondition(nn.Module):
    """Three convolutions of the picture at an eighth of its size."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, 3, stride=2, padding=1)
        self.conv2 = nn.Conv2d(16, 16, 3, stride=2, padding=1, groups=4)
        self.conv3 = nn.Conv2d(16, CONDITION_WIDTH, 3, stride=2, padding=1)

    def forward(self, codes: Tensor) -> Tensor:
        maps = functional.avg_pool2d(codes, (min(8, codes.shape[-2]), min(8, codes.shape[-1])))
        for conv in (self.conv1, self.conv2, self.conv3):
            maps = functional.leaky_relu(conv(maps.to(conv.weight.device)), LEAK)
        return maps.mean((-2, -1))
