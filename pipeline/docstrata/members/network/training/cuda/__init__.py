"""This package captures training steps as CUDA graphs."""
