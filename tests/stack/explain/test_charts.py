"""A user's target is drawn as its parent is, unless it draws itself."""

import numpy as np
import pyarrow as pa

from docstrata.stack.explain.charts import charts
from docstrata.targets import OneLabel

CELLS = ["a", "b", "b"]
LOGITS = np.array([[2.0, 0], [0, 1], [1, 0]])


def drawn(kind):
    target = kind(["a", "b"])
    scores = target.score(CELLS, target.answers(LOGITS))
    return charts(target, pa.table(target.columns(LOGITS)), CELLS, scores)


def test_a_subclass_inherits_the_charts_or_draws_its_own():
    class Inheriting(OneLabel):
        pass

    class Drawing(OneLabel):
        def charts(self, predictions, cells, scores):
            return {"calibration": f"{scores.documents} documents".encode()}

    inherited = drawn(Inheriting)
    assert inherited == drawn(OneLabel) and inherited["confusion_matrix"].startswith(b"\x89PNG")
    assert drawn(Drawing) == {"calibration": b"3 documents"}
