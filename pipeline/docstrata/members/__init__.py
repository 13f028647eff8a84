"""A member is one way to read a document. `registry` lists them."""
