"""One module for each command. Its `declare` adds the arguments of its `run`, which alone imports the library."""

SUMMARIES = {
    "analyse": "write a shot file: cuts, looks, and trims to edit",
    "bake": "write the look of each shot as a LUT, a DCTL or an OCIO look",
    "bench": "measure speed and memory on this machine",
    "convert": "convert a still, clip, sequence or folder to HDR",
    "degrade": "turn an HDR still, clip, sequence or folder into SDR",
    "demo": "draw an SDR clip, convert it, and show before and after",
    "doctor": "check the installed nodes, and say how to mend them",
    "evaluate": "score models on degraded HDR and on real pairs",
    "experiments": "rerun the experiments on learned SDR; run it again to resume",
    "farm": "convert many clips and sequences, in chunks, on many workers",
    "install": "put the nodes into Resolve, Nuke, Natron or any OpenFX host",
    "match": "make a look from frames that a colourist has graded",
    "measure": "measure HDR or SDR, alone or against a reference",
    "models": "list, import or export models",
    "ocio": "find our OCIO configs, or add their spaces to yours",
    "report": "check HDR against a delivery profile, and write one page about it",
    "scope": "draw a preview, overlay or scope of one frame, or the cube of a degradation model",
    "train": "train a checkpoint; run it again to resume",
    "uninstall": "take the nodes out of a host",
}
"""Here, so that `nitlift --help` imports none of the modules."""
