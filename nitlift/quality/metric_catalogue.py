"""The metrics by name, in the order they are shown."""

from typing import NamedTuple

from nitlift.quality.fidelity import RECOVERED, SHIFTED


class Metric(NamedTuple):
    meaning: str
    form: str
    unit: str = ""

    def show(self, value: float | None) -> str:
        return "-" if value is None else format(value, self.form)


HDR_METRICS = {
    "FHLP": Metric("share of pixels over 100 nits", ".2%"),
    "EHL": Metric("extent of highlights", ".3%"),
    "FWGP": Metric("share of pixels outside BT.709", ".2%"),
    "EWG": Metric("extent of wide gamut", ".3%"),
    "ALL": Metric("average luminance", ".2f", "nits"),
    "ASL": Metric("average saturation", ".4f"),
    "SI": Metric("spatial information", ".2f"),
    "CF": Metric("colourfulness", ".2f"),
    "stdL": Metric("deviation of luminance", ".2f", "nits"),
    "FOEP": Metric("share that a hard clip to SDR over-exposes", ".2%"),
    "MaxCLL": Metric("brightest channel of any pixel", ".0f", "nits"),
    "MaxFALL": Metric("brightest frame average, without bars", ".0f", "nits"),
    "flicker": Metric("largest jump of level that goes back", ".2f", "ΔE"),
    "PSNR": Metric("on R'G'B' codes", ".3f", "dB"),
    "mPSNR": Metric("over eleven exposures", ".3f", "dB"),
    "PU21-PSNR": Metric("on perceptually uniform values", ".3f", "dB"),
    "SSIM": Metric("structural similarity", ".5f"),
    "MS-SSIM": Metric("the same, at five scales", ".5f"),
    "SR-SIM": Metric("similarity where it is salient", ".5f"),
    "deltaE_ITP": Metric("colour difference; 1 is just visible", ".3f"),
    "CIEDE2000": Metric("colour difference of SDR", ".3f"),
    "TMQI": Metric("the SDR as a tone mapping of the HDR", ".4f"),
    "HDR-VDP-3": Metric("predicted quality; 10 is no visible difference", ".3f", "JOD"),
    "ColorVideoVDP": Metric("predicted quality; 10 is no visible difference", ".3f", "JOD"),
    **{f"recovery_{name}": Metric(f"{name} over the reference's", ".1%") for name in RECOVERED},
    **{f"shift_{name}": Metric(f"change of {name} from the reference's", "+.1%") for name in SHIFTED},
}
SDR_METRICS = HDR_METRICS | {
    "ALL": Metric("average luma", ".2%"),
    "stdL": Metric("deviation of luma", ".2%"),
    "FOEP": Metric("share of pixels with a channel at 255", ".2%"),
}
