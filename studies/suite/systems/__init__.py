"""One module for each system, with a `fit(texts, labels, seed, **settings)` that returns a `Predict`.

A module imports its packages at the top, so that their import is no part of the training time.
"""

from collections.abc import Callable
from typing import Any

# The key of the whole system's answers. Any other key names one of its members.
WHOLE = "stack"
INTERVALS = "intervals"  # but for this one, which holds the ends of each number's interval

UNCASCADED = "no cascade"  # the whole system, when every member reads every text

# One may have a method `untimed`, of the same form, which gives further answers.
Predict = Callable[[list[str]], dict[str, list[Any]]]
