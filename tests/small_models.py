"""A quick model of each target, made once in a process."""

from functools import cache
from pathlib import Path

import docstrata
from tests.corpora import scored, tagged

TREES = Path(__file__).parent / "format_2" / "strata"
TARGETS = ["label", "labels", "number"]


@cache
def small_model(target):
    if target == "label":
        return docstrata.load(TREES)
    texts, labels = {"labels": tagged, "number": scored}[target](100)
    settings = {"model.encoder": "none", "model.ngram_search": False}
    return docstrata.train(texts, labels, language="en", settings=settings)
