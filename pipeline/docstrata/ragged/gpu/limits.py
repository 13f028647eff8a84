"""What the kernels serve. This file needs no Triton."""

# The end of Ji and Smith's grid. Wider layers go to the reference, and so to cuDNN.
WIDEST_HIDDEN = 256
