"""The GPU's tests and its benchmark, for a machine that has only torch, Triton, NumPy and PyArrow."""
