"""Jobs that judge files: `nitlift measure`, `nitlift scope` and the QC page."""
