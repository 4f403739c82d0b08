"""The SDR to HDR networks that Cheng et al. train, one a file."""
