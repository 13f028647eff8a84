"""Score the model on the test documents, beside the baselines, and write the plots and the report page."""

import csv
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from docstrata.config.sections import ReportSettings
from docstrata.errors import UserError
from docstrata.evaluation import plots
from docstrata.evaluation.calibration import Reliability, probabilities
from docstrata.evaluation.scores import Scores, score, warn_of_unseen
from docstrata.evaluation.summary import MAJORITY, NBSVM, scores_to_json
from docstrata.explain.attribution import explain_documents
from docstrata.explain.explanation import Explanation
from docstrata.explain.pages import report_page
from docstrata.explain.words import WordUses, attention_figures, word_map
from docstrata.model_folder import TrainedModel, read_model
from docstrata.ragged.paths import choose_path
from docstrata.ragged.reference import ReferencePath
from docstrata.runtime import choose_device, reuse_freed_memory
from docstrata.schemas import PREDICTIONS, TEST
from docstrata.steps.encoded import read_encoded
from docstrata.steps.parts import Parts
from docstrata.storage import read_json, read_selected, write_json, write_table
from docstrata.training.scoring import predict_outputs
from docstrata.workspace import Workspace


def run(work: Workspace) -> None:
    parts, settings, device = Parts(work), work.settings("evaluate", ReportSettings), choose_device()
    rows, truth = parts.rows(TEST), parts.labels(TEST)
    if not truth:
        raise UserError("there are no test documents to score; set split.test above 0")
    reuse_freed_memory()
    model, path = read_model(work.model, device), choose_path(device)
    name, labels = model.description.model.name, model.description.labels
    corpus = read_encoded(work, rows, model.vocabulary, model.description.model)
    outputs = list(predict_outputs(model.network, path, corpus, np.arange(len(corpus))))
    chances = probabilities(
        torch.cat([each.logits for each in outputs]).cpu().numpy(), model.description.temperature
    )
    predicted, confidence = [labels[index] for index in chances.argmax(1)], chances.max(1)
    ids = pa.concat_tables(read_selected(work.table("documents"), rows, ["id"]))["id"]
    write_table(
        work.table("predictions"),
        pa.table([ids, truth, predicted, confidence, list(chances)], schema=PREDICTIONS),
    )

    baselines, classes = pq.read_table(work.table("baselines")).to_pydict(), parts.class_indices(TEST)
    answers = {name: predicted, NBSVM: baselines["nbsvm"], MAJORITY: baselines["majority"]}
    scores = {model_name: score(truth, answer, labels) for model_name, answer in answers.items()}
    warn_of_unseen(scores[name], labels)
    correct, history = chances.argmax(1) == classes, read_json(work.data / "history.json")
    reliability = Reliability.of(confidence, correct)
    _write_metrics(work, scores, reliability, history)
    figures = {
        "learning_curve": plots.learning_curve(history["epochs"], history["best"]["epoch"]),
        "confusion_matrix": plots.confusion_matrix(scores[name]),
        "calibration": plots.calibration(reliability),
    }
    for title, image in figures.items():
        (work.plots / f"{title}.png").write_bytes(image)

    weights = [each.word_weights.cpu().numpy() for each in outputs if each.word_weights is not None]
    owners = np.repeat(np.arange(len(corpus)), corpus.word_counts)
    uses = WordUses(corpus.words, owners, classes[owners], np.concatenate(weights) if weights else None)
    wrong = np.flatnonzero(~correct)
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")[: settings.mistakes]]
    page = report_page(
        _explain(work, model, path, np.isin(np.arange(len(rows)), np.flatnonzero(rows)[worst])),
        name=name,
        scores=scores,
        figures=figures,
        parts=parts.counts(),
        notes=_notes(read_json(work.data / "source.json"), history),
        attention=attention_figures(model, uses, settings.words),
        word_map=word_map(model, uses),
    )
    (work.data / "report.html").write_text(page, encoding="utf-8", newline="\n")


def _write_metrics(
    work: Workspace, scores: dict[str, Scores], reliability: Reliability, history: Any
) -> None:
    own = next(iter(scores.values()))
    headline = {
        "accuracy": own.accuracy,
        "ci_low": own.ci_low,
        "ci_high": own.ci_high,
        "macro_f1": own.macro_f1,
        "calibration_error": reliability.expected_error,
        "documents": own.documents,
        "baseline_accuracy": scores[NBSVM].accuracy,
        "majority_accuracy": scores[MAJORITY].accuracy,
        "validation_accuracy": history["best"]["validation_accuracy"],
        "best_epoch": history["best"]["epoch"],
    }
    write_json(work.metrics / "test.json", headline)
    write_json(work.metrics / "scores.json", scores_to_json(scores))
    with (work.plots / "learning_curve.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history["best"]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history["epochs"])


def _explain(
    work: Workspace, model: TrainedModel, path: ReferencePath, rows: np.ndarray
) -> list[Explanation]:
    documents, tokens = (
        pa.concat_tables(read_selected(work.table(name), rows)) for name in ("documents", "tokens")
    )
    corpus = read_encoded(work, rows, model.vocabulary, model.description.model)
    explanations = list(explain_documents(model, path, documents["text"].to_pylist(), tokens, corpus))
    for explanation, document in zip(
        explanations, documents.select(["id", "label"]).to_pylist(), strict=True
    ):
        explanation.id, explanation.true_label = document["id"], document["label"]
    return sorted(explanations, key=lambda explanation: -explanation.confidence)


def _notes(source: Any, history: Any) -> list[str]:
    skipped = source["skipped"] | {"holding only unknown words": history["unreadable"]}
    return [
        *source["problems"],
        *(f"Skipped for {reason}: {count:,}." for reason, count in skipped.items() if count),
    ]
