"""The plots and the page that show a run's test results."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.sections import ReportSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.evaluation import plots
from docstrata.evaluation.calibration import Reliability
from docstrata.evaluation.scores import Scores
from docstrata.explain.attribution import can_explain, explain_documents
from docstrata.explain.explanation import Explanation
from docstrata.explain.pages import report_page
from docstrata.explain.words import WordUses, attention_figures, word_map
from docstrata.inputs.documents import model_inputs, read_encoded
from docstrata.inputs.encoding import EncodedDocuments
from docstrata.inputs.scoring import predict_outputs
from docstrata.ragged.reference import ReferenceBackend
from docstrata.stack.folder import AnyModel, TrainedLinear, TrainedModel
from docstrata.stack.inference import with_extras
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, read_selected, write_bytes

# The figures of single words are drawn from at most this many test documents, taken evenly.
DRAWN_DOCUMENTS = 5000


def write_report(
    work: Workspace,
    model: AnyModel,
    backend: ReferenceBackend,
    predictions: pa.Table,
    scores: dict[str, Scores],
    headline: dict[str, float],
    reliability: Reliability,
) -> None:
    parts, settings, name = (
        Parts(work),
        work.settings("evaluate", ReportSettings),
        model.description.model.name,
    )
    history = read_json(work.data / "history.json")
    figures = {
        "learning_curve": plots.learning_curve(history["epochs"], history["best"]["epoch"]),
        "confusion_matrix": plots.confusion_matrix(scores[name]),
        "calibration": plots.calibration(reliability),
    }
    for title, image in figures.items():
        write_bytes(work.plots / f"{title}.png", image)
    if isinstance(model, TrainedLinear):
        del figures["learning_curve"]  # dvc.yaml declares its file, but one point tells a reader nothing

    tested = parts.rows(TEST)

    def rows_of(chosen: Any) -> np.ndarray:
        return np.isin(np.arange(len(tested)), np.flatnonzero(tested)[chosen])

    wrong = np.flatnonzero(pc.not_equal(predictions["label"], predictions["true_label"]).to_numpy())
    worst = wrong[
        np.argsort(-predictions["confidence"].to_numpy()[wrong], kind="stable")[: settings.mistakes]
    ]
    drawn = slice(None, None, -(-len(predictions) // DRAWN_DOCUMENTS))
    attention, vector_map = {}, None
    if isinstance(model, TrainedModel) and model.description.model.units != "characters":
        uses = _word_uses(work, model, backend, rows_of(drawn), parts.class_indices(TEST)[drawn])
        attention, vector_map = attention_figures(model, uses, settings.words), word_map(model, uses)
    page = report_page(
        _explain(work, model, backend, rows_of(worst)),
        name=name,
        scores=scores,
        headline=headline,
        figures=figures,
        parts=parts.counts(),
        notes=_notes(read_json(work.data / "source.json"), history),
        attention=attention,
        word_map=vector_map,
        explains=can_explain(model),
    )
    write_bytes(work.data / "report.html", page.encode())


def _word_uses(
    work: Workspace, model: TrainedModel, backend: ReferenceBackend, rows: np.ndarray, classes: np.ndarray
) -> WordUses:
    """With the first network's attention."""
    corpus, weights = EncodedDocuments.concatenate(each for _, each in model_inputs(work, rows, model)), None
    if model.description.model.pooling == "attention" and model.network.transformer is None:
        outputs = predict_outputs(model.network, backend, corpus, np.arange(len(corpus)))
        weights = np.concatenate(
            [each.word_weights.cpu().numpy() for each in outputs if each.word_weights is not None]
        )
    owners = np.repeat(np.arange(len(corpus)), corpus.word_counts)
    return WordUses(corpus.words, owners, classes[owners], weights)


def _explain(
    work: Workspace, model: AnyModel, backend: ReferenceBackend, rows: np.ndarray
) -> list[Explanation]:
    if not rows.any() or not can_explain(model):
        return []
    documents, tokens = (
        pa.concat_tables(read_selected(work.table(name), rows)) for name in ("documents", "tokens")
    )
    corpus = with_extras(model, tokens, read_encoded(work, rows, model.vocabulary, model.description.model))
    explanations = list(explain_documents(model, backend, documents["text"].to_pylist(), tokens, corpus))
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
