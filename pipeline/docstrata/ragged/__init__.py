"""Batches without padding, and the kernels that compute on them."""
