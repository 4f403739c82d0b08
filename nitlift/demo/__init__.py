"""A scene that nitlift draws for itself, and `nitlift demo`."""
