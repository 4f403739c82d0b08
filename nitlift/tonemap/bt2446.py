"""The constants and steps that the two directions of ITU-R BT.2446's methods share."""

from nitlift.colour.primaries import BT2020_LUMA

MASTER_PEAK_NITS = 1000.0
SDR_WHITE_NITS = 100.0

# Method A
DOWN_CHROMA_SCALE, UP_CHROMA_SCALE = 1 / 1.1, 1.075  # beside the change of luma
LUMA_PER_CR = 0.1  # what luma loses where Cr is positive

# Method C
K1, K2, K3, K4 = 0.83802, 15.09968, 0.74204, 78.99439
SDR_KNEE_NITS = 58.5
HDR_KNEE_NITS = SDR_KNEE_NITS / K1
_CROSSTALK = 0.05
_RED, _GREEN, _BLUE = ((1 - 3 * _CROSSTALK) * weight + _CROSSTALK for weight in BT2020_LUMA)
CROSSTALK_LUMA = (_RED, _GREEN, _BLUE)
"""Method C's luminance, after its crosstalk matrix. The method keeps chromaticity, so it is a gain."""

TINY = 1e-12  # guards divisions by luminance, so that black stays black
