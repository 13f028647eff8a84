"""The GPU's kernels, written in Triton."""
