"""The study's models. Each is trained once, on the documents' labels alone."""

from pathlib import Path

import docstrata
from studies.agreement.corpora import Review


def trained(folder: Path, corpus: str, preset: str, reviews: list[Review]) -> docstrata.Classifier:
    if not (path := folder / f"{corpus}-{len(reviews)}-{preset}").exists():
        texts, labels = [each.text for each in reviews], [each.label for each in reviews]
        docstrata.train(texts, labels, preset, language="en").save(path)
    return docstrata.load(path)
