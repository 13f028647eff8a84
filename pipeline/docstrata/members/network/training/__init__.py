"""The loop that trains a network."""
