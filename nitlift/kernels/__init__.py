"""Fused fast paths, each tested against the torch definition it stands in for."""
