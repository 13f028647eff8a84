"""One module for each system, with a `fit(texts, labels, seed, **settings)` that returns a `Predict`.

A module imports its packages at the top, so that their import is no part of the training time.
"""

from collections.abc import Callable

# The key of the whole system's answers. Any other key names one of its members.
WHOLE = "stack"

Predict = Callable[[list[str]], dict[str, list[str]]]
