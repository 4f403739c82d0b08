"""The QC report."""
