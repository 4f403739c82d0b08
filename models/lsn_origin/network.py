"""The weights of `lsn-origin`. Its three parts train apart, and `model.py` puts them to work."""

from nitlift.models.lsn_origin.bright import BrightBranch
from nitlift.models.lsn_origin.classifier import Classifier
from nitlift.models.lsn_origin.curve import Curve
from nitlift.models.network import Network

ORIGIN_LSN = "lsn-origin"


class OriginLsn(Network):
    overview_size = None

    def __init__(self, architecture: str = ORIGIN_LSN) -> None:
        super().__init__(architecture)
        self.curve, self.highlights, self.origins = Curve(), BrightBranch(), Classifier()

    def initialise(self) -> None:
        self.highlights.unet.initialise()
