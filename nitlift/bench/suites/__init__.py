"""One module for each suite of `nitlift bench`. Its `measure(checkpoint, width, height)` yields rows."""

import pkgutil

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))
