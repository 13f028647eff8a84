"""What Python users hold: the classifier, the estimators and the server."""
