"""SDR to HDR up-conversion."""
