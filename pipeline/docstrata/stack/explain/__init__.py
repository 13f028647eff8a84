"""These modules find what decided a prediction, and show it in pages and plots."""
