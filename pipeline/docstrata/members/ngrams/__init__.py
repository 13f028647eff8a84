"""The member that weighs a document's word and character n-grams."""
