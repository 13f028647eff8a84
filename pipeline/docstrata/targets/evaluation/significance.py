"""Give intervals and paired tests. The document is the unit, so its seeds are averaged and not counted."""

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
from docstrata.targets.evaluation.clustered import design_effect
from docstrata.targets.evaluation.metrics import ACCURACY, Metric, show_number
from docstrata.targets.evaluation.scores import linearised, mean_interval, wilson_interval


class Scorer(Protocol):
    """This is as much of a target as the tests need."""

    @property
    def test_metric(self) -> Metric:
        """Models are compared by this metric."""

    def document_scores(self, cells: Sequence[str], answers: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each document's score and its weight in the metric."""


@dataclass(frozen=True)
class Correctness:
    """A run got these scores on its test documents, with each of its seeds."""

    right: np.ndarray  # [seeds, documents], in the order of the ids: true or false, or a score
    sha256: str  # of the ids and true labels
    weights: np.ndarray | None = None  # of the scores, in the metric
    metric: Metric = ACCURACY
    clusters: np.ndarray | None = None  # equal for copies and for a group's documents, [documents]

    @classmethod
    def of(cls, predictions: pa.Table, column: str = "label", target: Scorer | None = None) -> Self:
        """Score a table that has id, true_label and `column`, and perhaps seed and cluster."""
        wanted = ("id", "true_label", column, "seed", "cluster")
        tables = sorted_by_seed(
            predictions.select([name for name in wanted if name in predictions.column_names])
        )
        clusters = tables[0]["cluster"].to_numpy() if "cluster" in predictions.column_names else None
        documents, *others = [table.select(["id", "true_label"]) for table in tables]
        if not all(documents.equals(other) for other in others):
            raise UserError("the seeds were not tested on the same documents; compare one seed at a time")
        digest = hashlib.sha256(json.dumps(documents.to_pydict()).encode()).hexdigest()

        if target is None:
            matches = [pc.equal(table[column], table["true_label"]).fill_null(False) for table in tables]
            return cls(np.stack([match.to_numpy() for match in matches]), digest, clusters=clusters)

        scores = []
        weights = []
        for table in tables:
            cells = table["true_label"].to_pylist()
            seed_scores, seed_weights = target.document_scores(cells, table[column].to_pylist())
            scores.append(seed_scores)
            weights.append(seed_weights)
        if scores[0].dtype == bool:
            return cls(np.stack(scores), digest, metric=target.test_metric, clusters=clusters)
        return cls(np.stack(scores), digest, np.stack(weights), target.test_metric, clusters)

    @property
    def values(self) -> np.ndarray:
        """These are [seeds, documents], such that the mean of a seed's row is its metric."""
        if self.weights is None:
            return self.right
        seeds = zip(self.right, self.weights, strict=True)
        return np.stack([linearised(scores, weights) for scores, weights in seeds])

    @property
    def documents(self) -> int:
        """This is the number of test documents, each counted once."""
        return self.right.shape[1]

    @property
    def score(self) -> float:
        """This is the mean over the seeds of the `metric`."""
        return float(self.values.mean())

    def interval(self) -> tuple[float, float]:
        """Return the metric's 95% interval: Student's for scores, and Wilson's for accuracy.

        Wilson's takes the number of single trials that would vary as much as the documents' means do. That
        is the number of documents when there is one seed, or when all seeds agree. Either is widened for
        documents that err together.
        """
        low, high = self._plain_interval()
        stretch = design_effect(self.values.mean(0) - self.score, self.clusters) ** 0.5
        if stretch == 1:
            return low, high
        low = max(self.score + stretch * (low - self.score), 0)
        high = self.score + stretch * (high - self.score)
        return low, min(high, 1) if self.metric.is_share else high

    def _plain_interval(self) -> tuple[float, float]:
        if self.weights is not None:
            low, high = mean_interval(self.values.mean(0))
            if self.metric.is_share:
                high = min(high, 1)
            return max(low, 0), high
        accuracy = self.score
        variance = float(self.right.mean(0).var())
        trials_per_document = 1.0
        if variance:
            trials_per_document = min(accuracy * (1 - accuracy) / variance, len(self.right))
        trials = round(self.documents * trials_per_document)
        return wilson_interval(round(accuracy * trials), trials)

    def pack(self) -> dict[str, Any]:
        """Compress which answers were right into a few fields of JSON."""
        bits = base64.b64encode(zlib.compress(np.packbits(self.right).tobytes(), 9)).decode()
        return {"sha256": self.sha256, "shape": list(self.right.shape), "bits": bits}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any]) -> Self:
        """Rebuild what `pack` stored."""
        data = np.frombuffer(zlib.decompress(base64.b64decode(packed["bits"])), np.uint8)
        seeds, documents = packed["shape"]
        right = np.unpackbits(data, count=seeds * documents).reshape(seeds, documents)
        return cls(right.astype(bool), packed["sha256"])


@dataclass(frozen=True)
class Comparison:
    """A paired test found this difference between two runs."""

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
        """Print the difference with its interval and p-value. A share is given in points."""
        difference = _signed(self.difference, metric)
        interval = f"{_signed(self.ci_low, metric)} to {_signed(self.ci_high, metric)}"
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return f"{difference} ({interval}), {p_value}"


def paired_test(first: Correctness, second: Correctness) -> Comparison:
    """Compare two runs by the exact McNemar test, or by a paired t-test for scores and disagreeing seeds.

    Documents that differ together, as copies do, count as fewer trials.
    """
    _require_comparable(first, second)
    differences = first.right.mean(0) - second.right.mean(0)
    if not first.metric.higher_is_better:
        differences = -differences
    wins = int(np.sum(differences > 0))
    losses = int(np.sum(differences < 0))

    gaps = first.values.mean(0) - second.values.mean(0)
    clusters = second.clusters if first.clusters is None else first.clusters
    # The gaps are not centred, since the test asks how they would vary if the runs were equal.
    effect = design_effect(gaps, clusters) if gaps.any() else 1
    if first.weights is None and np.isin(gaps, (-1, 0, 1)).all():
        test = "exact McNemar" if effect == 1 else "clustered McNemar"
        p_value = _mcnemar_p_value(round(wins / effect), round(losses / effect))
        low, high = _agresti_min_interval(wins / effect, losses / effect, len(gaps) / effect)
    else:
        test = "paired t" if effect == 1 else "clustered paired t"
        units = gaps
        if clusters is not None and effect > 1:
            _, members = np.unique(clusters, return_inverse=True)
            units = gaps.mean() + np.bincount(members, gaps - gaps.mean()) * (members.max() + 1) / len(gaps)
        p_value = _t_test_p_value(units)
        low, high = mean_interval(units)
    if first.metric.is_share:
        low, high = np.clip([low, high], -1, 1).tolist()
    return Comparison(float(gaps.mean()), low, high, p_value, test, wins, losses)


def sorted_by_seed(predictions: pa.Table) -> list[pa.Table]:
    """Return a table for each seed, in the order of the ids."""
    tables = [predictions]
    if "seed" in predictions.column_names:
        seeds = sorted(pc.unique(predictions["seed"]).to_pylist())
        tables = [predictions.filter(pc.field("seed") == seed) for seed in seeds]
    # The sort is stable, so documents that share an id stay in their order.
    return [table.sort_by([("id", "ascending"), ("true_label", "ascending")]) for table in tables]


def _require_comparable(first: Correctness, second: Correctness) -> None:
    if first.metric != second.metric:
        raise UserError("the two runs predict different kinds of target; train both with the same --target")
    if first.sha256 == second.sha256:
        return
    if first.documents == second.documents:
        how = "their ids or true labels differ"
    else:
        how = f"{first.documents:,} against {second.documents:,}"
    raise UserError(
        f"the two runs were not tested on the same documents ({how}); "
        "give both the same data, split settings and folds, or compare the models on a labelled file: "
        "docstrata compare A B FILE"
    )


def _mcnemar_p_value(wins: int, losses: int) -> float:
    if wins + losses == 0:
        return 1.0
    return float(stats.binomtest(wins, wins + losses).pvalue)


def _agresti_min_interval(wins: float, losses: float, n_documents: float) -> tuple[float, float]:
    """Add half a document to each of the four outcomes, which keeps the width when few disagree."""
    size = n_documents + 2
    centre = (wins - losses) / size
    deviation = np.sqrt(((wins + losses + 1) / size - centre**2) / size)
    return stats.norm.interval(0.95, centre, deviation)


def _t_test_p_value(gaps: np.ndarray) -> float:
    if np.ptp(gaps):
        return float(stats.ttest_1samp(gaps, 0).pvalue)
    # The test is undefined without variance. The same gap on several documents is a sure difference.
    if len(gaps) > 1 and gaps[0]:
        return 0.0
    return 1.0


def _signed(value: float, metric: Metric) -> str:
    if metric.is_share:
        return f"{100 * value:+.1f}"
    if value >= 0:
        return f"+{show_number(value)}"
    return show_number(value)
