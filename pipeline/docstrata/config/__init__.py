"""These modules declare the settings and their presets, and name the files of a run's workspace."""
