"""LSN, the luminance-segmented network of Guo et al., CVPR 2023."""
