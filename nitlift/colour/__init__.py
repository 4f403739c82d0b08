"""Transfer functions, primaries, ICtCp and OCIO processors.

Pictures are float tensors of shape (..., 3, height, width), here and in every layer above.
"""
