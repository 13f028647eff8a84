"""Train and score the RST parser on GUM."""
