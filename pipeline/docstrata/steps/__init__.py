"""The pipeline's steps. Each works on a Workspace's files; DVC and `docstrata train` both run them."""
