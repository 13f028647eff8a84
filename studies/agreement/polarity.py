"""Do units' scores say what people said of SPOT's sentences and clauses?"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from docstrata.stack.explain.explanation import Explanation
from studies.agreement.corpora import SPOT, restaurants, spot
from studies.agreement.measures import cross_validated, macro_f1, with_interval
from studies.agreement.models import trained

# Presets, and their numbers of reviews. The default model has a network and a parser only at the larger size.
MODELS = (("strata", 1500), ("strata", 3000), ("tfidf-svm", 3000))


def polarity(folder: Path) -> Iterator[dict[str, str]]:
    for preset, count in MODELS:
        model = trained(folder, "restaurants", preset, restaurants(count))
        texts = list(dict.fromkeys(review.text for name in SPOT for review in spot(name)))
        whole = dict(zip(texts, model.explain_all(texts), strict=True))
        names = {"Model": preset, "Reviews": f"{count:,}", "Members": ", ".join(model.model.members)}
        rows = {given: names | {"Explained": given} for given in ("Whole reviews", "Each segment")}
        for name in SPOT:
            reviews = spot(name)
            alone = model.explain_all(each.text[start:end] for each in reviews for start, end in each.spans)
            by_segment = [
                np.concatenate([aligned(next(alone), [(0, end - start)]) for start, end in each.spans])
                for each in reviews
            ]
            by_review = [aligned(whole[each.text], each.spans) for each in reviews]
            for row, polarities in zip(rows.values(), (by_review, by_segment), strict=True):
                counts = cross_validated(polarities, [np.array(each.polarities) for each in reviews])
                row[name] = with_interval(counts, macro_f1)
        yield from rows.values()


def aligned(explanation: Explanation, spans: Sequence[tuple[int, int]]) -> np.ndarray:
    """[spans]: the mean polarity of each one's characters, of those that lie in a unit.

    As in Angelidis and Lapata, a polarity is the expected rating on a scale from -1 to 1.
    """
    polarities, covered = np.zeros((2, len(explanation.text)))
    for unit in explanation.units:
        by_rating = [unit.scores[label] for label in sorted(unit.scores, key=float)]
        polarities[unit.start : unit.end] = np.linspace(-1, 1, len(by_rating)) @ by_rating
        covered[unit.start : unit.end] = 1
    return np.array([polarities[start:end].sum() / max(covered[start:end].sum(), 1) for start, end in spans])
