"""These are the GPU's kernels, written in Triton."""
