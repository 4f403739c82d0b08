"""Learned SDR synthesis: Cheng et al., ECCV 2022."""
