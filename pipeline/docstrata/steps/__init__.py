"""The pipeline's steps. Each reads and writes files in a Workspace; DVC and `docstrata train` both run them."""
