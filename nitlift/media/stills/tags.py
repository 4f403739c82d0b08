"""From the numbers in colour tags to the spaces that nitlift knows.

None stands throughout for HDR in a space that the tags do not describe.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from torch import Tensor

from nitlift.colour import primaries as known
from nitlift.colour.hdr import HDR_SPACES, HdrSpace, HdrTransfer, tagged_hdr_space
from nitlift.colour.primaries import Primaries, to_xyz
from nitlift.colour.sdr import SDR_SPACES, SdrSpace, bt1886, gamma_curve, linear
from nitlift.colour.transfer import BT1886_GAMMA, srgb_decode
from nitlift.media.frame import InputSpace, OutputSpace
from nitlift.media.stills.faults import UnusableTag

TaggedCurve = Callable[[Tensor], Tensor]

OWN_MARK, OWN_SDR_MARK = b"nitlift HDR ", b"nitlift SDR "

# ITU-T H.273, tables 2 and 3
CICP_PRIMARIES = {
    1: known.BT709,
    4: Primaries((0.67, 0.33), (0.21, 0.71), (0.14, 0.08), (0.310, 0.316)),
    5: known.BT601_625,
    6: known.BT601_525,
    7: known.BT601_525,
    9: known.BT2020,
    11: known.P3_D65._replace(white=(0.314, 0.351)),
    12: known.P3_D65,
}
CICP_HDR_TRANSFERS: dict[HdrTransfer, int] = {"pq": 16, "hlg": 18}
CICP_WRITTEN_TRANSFERS = dict([("bt1886", 1), *CICP_HDR_TRANSFERS.items()])
CICP_UNSPECIFIED = 2
_CICP_CURVES: dict[int, TaggedCurve] = {
    **dict.fromkeys((1, CICP_UNSPECIFIED, 6, 7, 14, 15), bt1886),
    4: SDR_SPACES["gamma22"].to_linear,
    5: gamma_curve(2.8),
    8: linear,
    13: srgb_decode,
}

_KNOWN_GAMMAS: dict[float, TaggedCurve] = {
    1.0: linear,
    1.961: bt1886,  # the power law nearest the BT.709 camera curve: ffmpeg's and Apple's way to say BT.709
    563 / 256: SDR_SPACES["adobe-rgb"].to_linear,
    2.2: SDR_SPACES["gamma22"].to_linear,
    BT1886_GAMMA: bt1886,
}
_GAMMA_TOLERANCE = 0.004  # an ICC gamma has 8 fractional bits
_MATRIX_TOLERANCE = 0.003  # the two nearest known gamuts are 0.03 apart


def own_mark(space: OutputSpace) -> bytes:
    """The description by which nitlift knows its own output, in formats that have no tag for it."""
    return (OWN_MARK if isinstance(space, HdrSpace) else OWN_SDR_MARK) + space.name.encode("ascii", errors="replace")


def cicp_codes(space: OutputSpace) -> tuple[int, int]:
    """Of its primaries and its transfer."""
    assert space.transfer
    primaries_code = next(code for code, primaries in CICP_PRIMARIES.items() if primaries == space.primaries)
    return primaries_code, CICP_WRITTEN_TRANSFERS[space.transfer]


def marked_space(mark: bytes) -> HdrSpace | None:
    return next((space for space in HDR_SPACES.values() if own_mark(space) == mark), None)


def sdr_space(curve: TaggedCurve, primaries: Primaries) -> SdrSpace:
    """The named space itself where there is one, so that callers may compare by identity."""
    space = SdrSpace(curve, primaries)
    return next((named for named in SDR_SPACES.values() if named == space), space)


@lru_cache(maxsize=16)  # the frames of a sequence then have equal spaces
def power_curve(gamma: float, tag: str) -> TaggedCurve:
    if not 0.5 <= gamma <= 5:
        raise UnusableTag(f"{tag} (gamma {gamma:.4g})")
    nearest = min(_KNOWN_GAMMAS, key=lambda candidate: abs(candidate - gamma))
    return _KNOWN_GAMMAS[nearest] if abs(nearest - gamma) <= _GAMMA_TOLERANCE else gamma_curve(gamma)


def snap_primaries(xy: Sequence[float], tag: str) -> Primaries:
    """Red, green, blue and white xy, as the known primaries that give the same colours, if any do.

    White is adapted before the comparison, so an ICC profile's D50 colorants match their D65 original.
    """
    given = Primaries(*zip(xy[::2], xy[1::2], strict=True))
    if not _spans_a_gamut(given):
        raise UnusableTag(f"{tag} (the primaries span no gamut)")
    for candidate in (space.primaries for space in SDR_SPACES.values()):
        if np.abs(to_xyz(candidate) - to_xyz(given)).max() <= _MATRIX_TOLERANCE:
            return candidate
    return given


def _spans_a_gamut(primaries: Primaries) -> bool:
    if not all(math.isfinite(value) and abs(value) < 4 for point in primaries for value in point):
        return False
    *corners, white = np.array([(x, y, 1 - x - y) for x, y in primaries])
    columns = np.stack(corners, axis=1)
    if abs(np.linalg.det(columns)) < 1e-3 or white.min() < 0.05:
        return False
    return bool((np.linalg.solve(columns, white) > 1e-3).all())


def cicp_space(primaries_code: int, transfer_code: int, tag: str) -> InputSpace | None:
    for transfer, code in CICP_HDR_TRANSFERS.items():
        if code == transfer_code:
            primaries = known.BT2020 if primaries_code == CICP_UNSPECIFIED else CICP_PRIMARIES.get(primaries_code)
            return tagged_hdr_space(transfer, primaries) if primaries else None
    primaries = known.BT709 if primaries_code == CICP_UNSPECIFIED else CICP_PRIMARIES.get(primaries_code)
    if primaries is None or transfer_code not in _CICP_CURVES:
        raise UnusableTag(f"{tag} (primaries {primaries_code}, transfer {transfer_code})")
    return sdr_space(_CICP_CURVES[transfer_code], primaries)
