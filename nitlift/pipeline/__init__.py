"""One frame's way from SDR to HDR: shots, context, finish."""
