"""This package makes the measurements of `docstrata bench`."""
