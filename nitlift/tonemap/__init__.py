"""Closed-form curves between SDR and HDR."""
