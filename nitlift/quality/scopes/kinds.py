"""The kinds of `nitlift scope`. This module imports nothing, so that `--help` stays quick."""

CUBE = "cube"
KINDS = {
    "preview": "Preview for an SDR monitor",
    "heatmap": "Luminance heat map",
    "zebra": "Highlight zebra",
    "zebra-gamut": "Wide-gamut zebra",
    "gamut": "Out-of-gamut heat map",
    "waveform": "Waveform",
    "parade": "RGB parade",
    "vectorscope": "Ct-Cp vectorscope",
    "chromaticity": "Chromaticity",
    "yxy": "Colour volume",
    CUBE: "LUT cube",
}
