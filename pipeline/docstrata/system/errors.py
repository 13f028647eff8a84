"""The one exception that means "the input is at fault, not the program"."""

from importlib.util import find_spec


class UserError(ValueError):
    """The input or a setting is at fault. The message is one line that names the cause and the cure."""


def describe(failure: Exception) -> str:
    """Describe a failure in one short line, though a compiler's message may quote whole functions."""
    message = " ".join(str(failure).split())
    if len(message) > 300:
        message = f"{message[:150]} ... {message[-150:]}"
    return f"{type(failure).__name__}: {message}"


def require_gensim() -> None:
    """Stop with the name of the extra to install, if gensim is missing."""
    if find_spec("gensim") is None:
        raise UserError("paragraph vectors need gensim, an extra; install docstrata[paragraphs]")
