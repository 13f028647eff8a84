"""Numba compiles these kernels for the CPU."""
