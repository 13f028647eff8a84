"""What a finished run keeps of its test scores, and the table that it prints."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from rich.cells import cell_len

from docstrata.targets.evaluation.label_set_scores import LabelSetScores
from docstrata.targets.evaluation.metrics import ACCURACY, Metric
from docstrata.targets.evaluation.number_scores import NumberScores
from docstrata.targets.evaluation.scores import BaseScores, Scores

NBSVM, MAJORITY, NETWORK_ALONE = "NB-SVM", "majority", "its network alone"
LINEAR, ENCODER_ALONE, STACK = "best linear", "its encoder alone", "stack"
BASELINE_TITLES = {"linear": LINEAR, "nbsvm": NBSVM, "majority": MAJORITY}  # by their columns
KINDS: tuple[type[BaseScores], ...] = Scores, LabelSetScores, NumberScores


def scores_to_json(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {name: asdict(row) for name, row in scores.items()}


def scores_from_json(stored: Mapping[str, Any]) -> dict[str, BaseScores]:
    kind = next(kind for kind in KINDS if all(kind.metric.key in row for row in stored.values()))
    return {name: kind.from_json(row) for name, row in stored.items()}


def format_scores(scores: Mapping[str, BaseScores]) -> str:
    """A row per model, then the first model's labels."""
    first = next(iter(scores.values()))
    models = [[name, *row.columns().values()] for name, row in scores.items()]
    classes = [
        [label, f"{row.precision:.1%}", f"{row.recall:.1%}", f"{row.f1:.1%}", f"{row.documents:,}"]
        for label, row in first.by_label.items()
    ]
    by_model = format_table([f"{first.documents:,} documents", *first.columns()], models)
    by_class = [format_table(["class", "precision", "recall", "F1", "documents"], classes)] if classes else []
    paragraphs = [by_model, *by_class, *first.remarks(), majority_notice(scores)]
    return "\n\n".join(filter(None, paragraphs))


def majority_notice(scores: Mapping[str, BaseScores]) -> str | None:
    """Return a sentence if the first model does not beat the answer that needs no reading."""
    name, model = next(iter(scores.items()))
    if name == MAJORITY or MAJORITY not in scores:
        return None
    metric = model.metric
    majority = scores[MAJORITY].score
    if model.score > majority if metric.higher_is_better else model.score < majority:
        return None
    return (
        f"By its {metric.title} of {metric.show(model.score)}, the model is no better than the majority "
        f"baseline, which gives every text one answer and gets {metric.show(majority)}."
    )


def format_leaderboard(
    leaderboard: Mapping[str, Any], seconds: Mapping[str, float], metric: Metric = ACCURACY
) -> str:
    """A row for the stack, and one for each member alone."""
    seconds = {**seconds, STACK: sum(seconds.get(name, 0) for name in leaderboard)}
    rows = [
        [
            *(name, metric.show(row[metric.key]), f"{row['documents']:,}"),
            "dropped" if row["weight"] is None else f"{row['weight']:.2f}",
            f"{seconds[name]:,.1f}",
        ]
        for name, row in leaderboard.items()
    ]
    table = format_table(["leaderboard", f"held-out {metric.title}", "documents", "weight", "seconds"], rows)
    differ = len({row["documents"] for row in leaderboard.values()}) > 1
    return table + "\nRows compare only if they count the same documents." * differ


def format_promises(outcomes: Sequence[Mapping[str, Any]]) -> str:
    rows = [
        [
            f"{row['promised']:.1%}",
            f"{row['accepted']:,}",
            f"{row['coverage']:.1%}",
            "no label" if row["precision"] is None else f"{row['precision']:.1%}",
        ]
        for row in outcomes
    ]
    return format_table(["promised", "accepted", "coverage", "precision"], rows)


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Plain text: the first column set left, the others right."""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        set_right = (gap + cell for gap, cell in zip(gaps[1:], cells[1:], strict=True))
        return "   ".join([cells[0] + gaps[0], *set_right])

    return "\n".join(map(line, [header, *rows]))
