"""A small OpenFX host, for `nitlift doctor`, the benchmark and the tests. It plays the quirks of the real ones."""
