"""TIFF 6.0's own colorimetry (section 20), which OpenImageIO does not read."""

from pathlib import Path

import numpy as np

from nitlift.colour.hdr import tagged_hdr_space
from nitlift.colour.primaries import BT709
from nitlift.colour.sdr import bt1886
from nitlift.media.frame import Readings
from nitlift.media.stills.faults import UnusableTag
from nitlift.media.stills.icc import traced_curve
from nitlift.media.stills.tags import sdr_space, snap_primaries
from nitlift.media.stills.tiff import read_tags

_TRANSFER_FUNCTION, _WHITE_POINT, _PRIMARY_CHROMATICITIES = 301, 318, 319
_TAG = "TIFF colorimetry"


def tiff_readings(path: Path, untagged: Readings) -> Readings:
    tags = read_tags(path, _TRANSFER_FUNCTION, _WHITE_POINT, _PRIMARY_CHROMATICITIES)
    xy = [*tags.get(_PRIMARY_CHROMATICITIES, np.ravel(BT709[:3])), *tags.get(_WHITE_POINT, BT709.white)]
    light = tags.get(_TRANSFER_FUNCTION)
    if len(xy) != 8 or (light is not None and len(light) < 6):
        raise UnusableTag(f"{_TAG} (it is damaged)")
    primaries = snap_primaries(xy, _TAG)
    if light is not None:
        # One table or three, each with a power of two of entries.
        curve = traced_curve(light.reshape(1 if len(light) % 3 else 3, -1) / 65535, _TAG)
        return Readings.of(
            tagged_hdr_space(curve, primaries) if isinstance(curve, str) else sdr_space(curve, primaries)
        )
    if primaries == BT709:  # ImageMagick writes these into every file, PQ too
        return untagged
    return Readings(sdr_space(bt1886, primaries), untagged.hdr and tagged_hdr_space("pq", primaries))
