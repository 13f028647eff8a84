"""Define tanh, since Triton's comes from libdevice, which its interpreter lacks."""

import triton
import triton.language as tl


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    """Compute tanh from one exponential."""
    return 2 / (1 + tl.exp(-2 * x)) - 1
