"""Rhetorical Structure Theory: trees, a parser that finds them, and their scores and file formats."""
