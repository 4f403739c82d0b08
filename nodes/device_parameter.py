"""The choice of device, for any node that can use a GPU."""

from nitlift.nodes.parameters import Choice
from nitlift.pipeline.settings import OPTIONS, Settings

DEVICE = Choice(
    "device",
    "Device",
    "Where to compute. Auto is an NVIDIA GPU if one works.",
    default=Settings().device,
    choices={name: name for name in OPTIONS["device"].choices or ()},
    group="Speed",
)
