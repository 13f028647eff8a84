"""The layers of which the networks are built."""
