"""A model is a weighted stack of members. Their scores add, so their explanations add too."""
