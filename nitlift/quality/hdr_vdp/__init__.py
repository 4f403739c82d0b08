"""The quality score of HDR-VDP-3 (Mantiuk, Hammou and Hanji, 2023), for a viewer of 24 and a display with no surround.

The constants are those of its version 3.0.7, copyright Rafal Mantiuk and Displays and Graphics Ltd., BSD-3-Clause.
"""

DEFAULT_PIXELS_PER_DEGREE = 60
"""A pixel to each minute of arc: HD from 3.2 picture heights, and UHD from 1.6."""
