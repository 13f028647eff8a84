"""The settings, their presets, and the workspace in which a run keeps its files."""
