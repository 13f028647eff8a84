"""A model at work on the suite's corpora: its promises, its strangers, its reviews and its suggestions."""
