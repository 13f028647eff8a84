"""The report chooses two charts of the test results by the kind of target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.stack.explain import plots
from docstrata.targets.base import Target
from docstrata.targets.number import Number
from docstrata.targets.one_label import OneLabel
from docstrata.targets.several_labels import SeveralLabels


def charts(target: Target, predictions: pa.Table, cells: Sequence[str], scores: Any) -> dict[str, bytes]:
    """Draw the `confusion_matrix` and the `calibration`, or what stands for them, as PNG.

    A user's target can draw its own, with a method `charts(predictions, cells, scores)`.
    """
    if hasattr(target, "charts"):
        return target.charts(predictions, cells, scores)
    if isinstance(target, OneLabel):
        return {
            "confusion_matrix": plots.confusion_matrix(scores),
            "calibration": plots.calibration(target.reliability(predictions, cells)),
        }
    if isinstance(target, SeveralLabels):
        return _charts_of_labels(target, predictions, cells)
    if isinstance(target, Number):
        return _charts_of_numbers(target, predictions, cells)
    raise TypeError(f"{type(target).__name__} needs a method `charts`, since it is a new kind of target")


def _charts_of_labels(target: SeveralLabels, predictions: pa.Table, cells: Sequence[str]) -> dict[str, bytes]:
    truth = target.indicators(cells)
    given = target.indicators(target.answered(predictions))
    found = (truth & given).sum(0)
    missed = (truth & ~given).sum(0)
    wrong = (~truth & given).sum(0)
    return {
        "confusion_matrix": plots.outcomes_by_label(target.labels, found, missed, wrong),
        "calibration": plots.calibration(target.reliability(predictions, cells), "labels"),
    }


def _charts_of_numbers(target: Number, predictions: pa.Table, cells: Sequence[str]) -> dict[str, bytes]:
    truth = np.array([float(cell) for cell in cells])
    values = predictions["value"].to_numpy()
    low = predictions["low"].to_numpy()
    high = predictions["high"].to_numpy()
    return {
        "confusion_matrix": plots.true_against_predicted(truth, values, low, high),
        "calibration": plots.coverage(values, target.mistakes(predictions, cells) == 0),
    }
