"""The steps run without DVC, from a cache where they can be, and the run is logged to MLflow."""
