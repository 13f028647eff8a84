"""Intervals and paired tests. The document is the unit: seeds on one document are averaged, not counted."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from docstrata.system.errors import UserError
from docstrata.targets.evaluation.metrics import ACCURACY, Metric, show_number
from docstrata.targets.evaluation.scores import linearised, mean_interval, wilson_interval


class Scorer(Protocol):
    """A target, as far as it is needed here."""

    @property
    def test_metric(self) -> Metric: ...

    def document_scores(
        self, cells: Sequence[str], answers: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Correctness:
    right: np.ndarray  # [seeds, documents], in the order of the ids: true or false, or a score
    sha256: str  # of the ids and true labels
    weights: np.ndarray | None = None  # of the scores, in the metric
    metric: Metric = ACCURACY

    @classmethod
    def of(cls, predictions: pa.Table, column: str = "label", target: Scorer | None = None) -> Self:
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
        digest = hashlib.sha256(json.dumps(named.to_pydict()).encode()).hexdigest()
        if target is None:
            right = [
                pc.equal(each[column], each["true_label"]).fill_null(False).to_numpy() for each in tables
            ]
            return cls(np.stack(right), digest)
        scored = (
            target.document_scores(*(each[name].to_pylist() for name in ("true_label", column)))
            for each in tables
        )
        scores, weights = map(np.stack, zip(*scored, strict=True))
        return cls(scores, digest, None if scores.dtype == bool else weights, target.test_metric)

    @property
    def values(self) -> np.ndarray:
        """[seeds, documents]. A seed's mean is its metric."""
        return (
            self.right if self.weights is None else np.stack(list(map(linearised, self.right, self.weights)))
        )

    @property
    def documents(self) -> int:
        return self.right.shape[1]

    @property
    def accuracy(self) -> float:
        """Or whichever metric it has."""
        return float(self.values.mean())

    def interval(self) -> tuple[float, float]:
        """Wilson's 95%, at the number of single trials that would vary as much as the documents' means do.

        That is the number of documents when there is one seed, or when all seeds agree.
        """
        if self.weights is not None:
            low, high = mean_interval(self.values.mean(0))
            return max(low, 0), min(high, 1) if self.metric.is_share else high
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
    difference: float  # the first's score less the second's
    ci_low: float
    ci_high: float
    p_value: float  # two-sided
    test: str
    first_better: int  # documents
    second_better: int

    def __str__(self) -> str:
        return self.describe(ACCURACY)

    def describe(self, metric: Metric) -> str:
        """A share is given in points."""
        difference, low, high = (
            f"{100 * each:+.1f}" if metric.is_share else "+" * (each >= 0) + show_number(each)
            for each in (self.difference, self.ci_low, self.ci_high)
        )
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return f"{difference} ({low} to {high}), {chance}"


def paired_test(first: Correctness, second: Correctness) -> Comparison:
    """Exact McNemar, or for scores and where seeds disagree, a paired t-test on each document's mean."""
    if first.metric != second.metric:
        raise UserError("the two runs predict different kinds of target; train both with the same --target")
    if first.sha256 != second.sha256:
        counts = f"{first.documents:,} against {second.documents:,}"
        how = "their ids or true labels differ" if first.documents == second.documents else counts
        raise UserError(
            f"the two runs were not tested on the same documents ({how}); "
            "give both the same data, split settings and folds"
        )
    gaps = first.values.mean(0) - second.values.mean(0)
    leads = (first.right.mean(0) - second.right.mean(0)) * (1 if first.metric.higher_is_better else -1)
    wins, losses = int(np.sum(leads > 0)), int(np.sum(leads < 0))
    if first.weights is None and np.isin(gaps, (-1, 0, 1)).all():
        test, p_value = "exact McNemar", stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
        # Agresti and Min's interval: half a document in each cell keeps its width when few disagree.
        size = len(gaps) + 2
        centre = (wins - losses) / size
        deviation = np.sqrt(((wins + losses + 1) / size - centre**2) / size)
        low, high = stats.norm.interval(0.95, centre, deviation)
    else:
        test, (low, high) = "paired t", mean_interval(gaps)
        p_value = stats.ttest_1samp(gaps, 0).pvalue if np.ptp(gaps) else float(len(gaps) < 2 or not gaps[0])
    low, high = np.clip([low, high], -1, 1).tolist() if first.metric.is_share else (low, high)
    return Comparison(float(gaps.mean()), low, high, float(p_value), test, wins, losses)
