"""This member reads a document's words and units with one of the papers' networks."""
