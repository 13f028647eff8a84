"""The one exception that means "the input is at fault, not the program"."""

from importlib.util import find_spec


class UserError(ValueError):
    """The input or a setting is at fault. The message is one line that names the cause and the cure."""


def require_gensim() -> None:
    """Stop with the name of the extra to install, if gensim is missing."""
    if find_spec("gensim") is None:
        raise UserError("paragraph vectors need gensim, an extra; install docstrata[paragraphs]")
