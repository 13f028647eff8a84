"""List the characters that the character CNN of Zhang, Zhao and LeCun (2015) reads."""

# Numbered from 1. Any other character, the space included, is 0 and has a vector of zeros.
ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789-,;.!?:'\"/\\|_@#$%^&*~`+=<>()[]{}"
N_CHARACTERS = 1014  # a document is cut after so many
