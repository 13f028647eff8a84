"""The library's version, which pyproject.toml reads."""

VERSION = "0.3.0"
