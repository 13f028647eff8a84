"""State the sizes that the kernels serve. This file needs no Triton."""

# This is the end of Ji and Smith's grid. Wider layers go to the reference, and so to cuDNN.
WIDEST_HIDDEN = 256
