"""This package holds batches without padding, and the kernels that compute on them."""
