"""PQ, HLG and BT.1886, as `nitlift.colour.transfer` defines them, on values of any shape."""

from collections.abc import Callable

from torch import Tensor

from nitlift.colour import transfer
from nitlift.kernels.cuda.derived import derived
from nitlift.kernels.per_pixel import Pixels, per_pixel

pq_encode = per_pixel(Pixels(top=1000))(transfer.pq_encode)
pq_decode = per_pixel(Pixels())(transfer.pq_decode)
_HLG = per_pixel(Pixels((3,), 1000))(transfer.hlg_encode), per_pixel(Pixels((3,)))(transfer.hlg_decode)
_KERNELS = {kernel.definition: kernel for kernel in (pq_encode, pq_decode, *_HLG)}


@per_pixel(Pixels())
def signed_bt1886(codes: Tensor) -> Tensor:
    """Linear light, mirrored about zero."""
    return transfer.signed_power(codes, transfer.BT1886_GAMMA)


def peak_and_mean_nits(pq_plane: Tensor) -> tuple[float, float]:
    """Without making a picture of the plane's light."""
    return float(pq_decode(pq_plane.amax())), _light.moments(pq_plane).means[0]


@per_pixel(Pixels())
def _light(pq_code: Tensor) -> tuple[Tensor]:
    return (transfer.pq_decode(pq_code),)


def fastest(curve: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The kernel that stands in for a space's `encode` or `decode`, if there is one."""
    return _KERNELS.get(curve) or derived(curve, 1000)
