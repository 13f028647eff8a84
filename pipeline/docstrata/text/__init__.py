"""From a text to its sentences and words, and from words to a vocabulary and vectors."""
