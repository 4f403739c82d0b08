"""Stills, sequences and clips, in and out, with their tags."""
