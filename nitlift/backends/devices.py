"""All that the layers above the back ends may know of devices: choosing one, and running a step or a picture there."""

from nitlift.kernels.cuda.device import computed_on, kernel_device, run_on, select_device
from nitlift.kernels.cuda.transfers import download, upload

__all__ = ["computed_on", "download", "kernel_device", "run_on", "select_device", "upload"]
