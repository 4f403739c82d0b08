"""A GPU on the CPU. The product's own code drives it, from `--device` down to the kernels' source."""
