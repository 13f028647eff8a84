"""What decided a prediction, and the pages and plots that show it."""
