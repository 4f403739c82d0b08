"""Fonts for drawing text, from those that OpenImageIO's wheel holds."""

from importlib import resources


def font_path(name: str = "DroidSans") -> str:
    return str(resources.files("OpenImageIO") / "share" / "fonts" / "OpenImageIO" / f"{name}.ttf")
