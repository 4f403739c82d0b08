"""nitlift without a plug-in: OCIO configs, their generator, and looks baked as LUTs."""

from pathlib import Path

CONFIG_FOLDER = Path(__file__).resolve().parent / "configs"
CONFIG_FILES = {"standalone": CONFIG_FOLDER / "nitlift.ocio", "aces": CONFIG_FOLDER / "nitlift-aces.ocio"}
LUT_FOLDER = "nitlift_luts"
"""Beside a config, and on its search path."""
