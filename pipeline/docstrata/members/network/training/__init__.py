"""This package trains a network."""
