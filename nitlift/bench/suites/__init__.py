"""One module for each suite of `nitlift bench`. Its `measure(checkpoint, width, height)` yields rows.

Those that can run on a user's clip also have `measure_clip(checkpoint, clip)`.
"""

import pkgutil

NAMES = tuple(module.name.removesuffix("_suite") for module in pkgutil.iter_modules(__path__))
FOR_A_CLIP = ("speed", "jobs", "draft", "degrade", "stills", "checking")
