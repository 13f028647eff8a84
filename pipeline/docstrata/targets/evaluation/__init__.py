"""Score predictions, give the scores intervals, and make promises of precision."""
