"""docstrata, as a user calls it."""

from typing import Any

import docstrata
import docstrata.api.training  # `train` would import this, and torch with it, on its first call
from studies.suite.systems import Predict


def fit(texts: list[str], labels: list[str], seed: int, **settings: Any) -> Predict:
    """The seed is left at its default, like every setting that is not declared."""
    classifier: Any = docstrata.train(texts, labels, settings=settings)
    return classifier.predict_by_member
