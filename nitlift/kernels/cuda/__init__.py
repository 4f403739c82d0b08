"""Fast paths for NVIDIA GPUs. CuPy compiles and launches them; memory and the stream are torch's."""
