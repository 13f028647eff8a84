"""Intervals and paired tests. The document is the unit: seeds on one document are averaged, not counted."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from docstrata.evaluation.scores import wilson_interval
from docstrata.system.errors import UserError


@dataclass(frozen=True)
class Correctness:
    right: np.ndarray  # [seeds, documents], in the order of the ids
    sha256: str  # of the ids and true labels

    @classmethod
    def of(cls, predictions: pa.Table, column: str = "label") -> Self:
        """`predictions` has id, true_label and `column`, and seed if it pools several."""
        wanted = ("id", "true_label", column, "seed")
        predictions = predictions.select([name for name in wanted if name in predictions.column_names])
        tables = [predictions]
        if "seed" in predictions.column_names:
            seeds = sorted(pc.unique(predictions["seed"]).to_pylist())
            tables = [predictions.filter(pc.field("seed") == seed) for seed in seeds]
        # The sort is stable, so documents that share an id stay in their order.
        tables = [table.sort_by([("id", "ascending"), ("true_label", "ascending")]) for table in tables]
        named, *others = (table.select(["id", "true_label"]) for table in tables)
        if not all(map(named.equals, others)):
            raise UserError("the seeds were not tested on the same documents; compare one seed at a time")
        right = [pc.equal(table[column], table["true_label"]).fill_null(False).to_numpy() for table in tables]
        return cls(np.stack(right), hashlib.sha256(json.dumps(named.to_pydict()).encode()).hexdigest())

    @property
    def documents(self) -> int:
        return self.right.shape[1]

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    def interval(self) -> tuple[float, float]:
        """Wilson's 95%, at the number of single trials that would vary as much as the documents' means do.

        That is the number of documents when there is one seed, or when all seeds agree.
        """
        accuracy, variance = self.accuracy, float(self.right.mean(0).var())
        gain = min(accuracy * (1 - accuracy) / variance, len(self.right)) if variance else 1
        trials = round(self.documents * gain)
        return wilson_interval(round(accuracy * trials), trials)

    def pack(self) -> dict[str, Any]:
        bits = base64.b64encode(zlib.compress(np.packbits(self.right).tobytes(), 9)).decode()
        return {"sha256": self.sha256, "shape": list(self.right.shape), "bits": bits}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any]) -> Self:
        data = np.frombuffer(zlib.decompress(base64.b64decode(packed["bits"])), np.uint8)
        seeds, documents = packed["shape"]
        right = np.unpackbits(data, count=seeds * documents).reshape(seeds, documents)
        return cls(right.astype(bool), packed["sha256"])


@dataclass(frozen=True)
class Comparison:
    difference: float  # the first's accuracy less the second's
    ci_low: float
    ci_high: float
    p_value: float  # two-sided
    test: str
    first_better: int  # documents
    second_better: int

    def __str__(self) -> str:
        low, high = 100 * self.ci_low, 100 * self.ci_high
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return f"{100 * self.difference:+.1f} ({low:+.1f} to {high:+.1f}), {chance}"


def paired_test(first: Correctness, second: Correctness) -> Comparison:
    """Exact McNemar, or where seeds disagree, a paired t-test on each document's mean."""
    if first.sha256 != second.sha256:
        counts = f"{first.documents:,} against {second.documents:,}"
        how = "their ids or true labels differ" if first.documents == second.documents else counts
        raise UserError(
            f"the two runs were not tested on the same documents ({how}); "
            "give both the same data, split settings and folds"
        )
    gaps = first.right.mean(0) - second.right.mean(0)
    wins, losses = int(np.sum(gaps > 0)), int(np.sum(gaps < 0))
    if np.isin(gaps, (-1, 0, 1)).all():
        test, p_value = "exact McNemar", stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
        # Agresti and Min's interval: half a document in each cell keeps its width when few disagree.
        size = len(gaps) + 2
        centre = (wins - losses) / size
        deviation = np.sqrt(((wins + losses + 1) / size - centre**2) / size)
        low, high = stats.norm.interval(0.95, centre, deviation)
    else:
        result = stats.ttest_1samp(gaps, 0)
        test, p_value, (low, high) = "paired t", result.pvalue, result.confidence_interval(0.95)
    low, high = np.clip([low, high], -1, 1).tolist()
    return Comparison(float(gaps.mean()), low, high, float(p_value), test, wins, losses)
