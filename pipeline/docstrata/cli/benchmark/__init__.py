"""The measurements of `docstrata bench`."""
