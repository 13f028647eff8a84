"""The one exception that means "the input is at fault, not the program"."""


class UserError(ValueError):
    """Bad input or settings. The message is one line that names the cause and the cure."""
