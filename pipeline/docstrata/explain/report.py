"""The plots and the page that show a run's test results."""

from dataclasses import replace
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
from docstrata.explain.attribution import can_explain, explanations, longest_explained
from docstrata.explain.explanation import Explanation
from docstrata.explain.pages import report_page
from docstrata.explain.words import WordUses, attention_figures, word_map
from docstrata.inputs.documents import read_documents
from docstrata.inputs.encoding import EncodedDocuments
from docstrata.inputs.scoring import predict_outputs
from docstrata.members.network import NetworkMember
from docstrata.models.network import Network
from docstrata.ragged.reference import ReferenceBackend
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, read_selected, write_bytes

# The figures of single words are drawn from at most this many test documents, taken evenly.
DRAWN_DOCUMENTS = 5000


def write_report(
    work: Workspace,
    model: Stack,
    backend: ReferenceBackend,
    predictions: pa.Table,
    scores: dict[str, Scores],
    headline: dict[str, float],
    reliability: Reliability,
) -> None:
    parts, settings = Parts(work), work.settings("evaluate", ReportSettings)
    name, network = model.description.model.name, model.member(NetworkMember)
    history = read_json(work.data / "history.json")
    figures = {
        "learning_curve": plots.learning_curve(history["epochs"], history["best"]["epoch"]),
        "confusion_matrix": plots.confusion_matrix(scores[name]),
        "calibration": plots.calibration(reliability),
    }
    for title, image in figures.items():
        write_bytes(work.plots / f"{title}.png", image)
    if network is None:
        del figures["learning_curve"]  # dvc.yaml declares its file, but one point tells a reader nothing

    wrong = np.flatnonzero(pc.not_equal(predictions["label"], predictions["true_label"]).to_numpy())
    wrong = wrong[np.argsort(-predictions["confidence"].to_numpy()[wrong], kind="stable")]
    tested = parts.rows(TEST)
    worst = np.isin(np.arange(len(tested)), np.flatnonzero(tested)[wrong[: settings.mistakes]])
    attention, vector_map = {}, None
    if network is not None and network.can_explain:
        rows, drawn = parts.sample(TEST, DRAWN_DOCUMENTS)
        shards = read_documents(work, rows, model.vocabulary, model.description.model)
        corpus = EncodedDocuments.concatenate(map(network.inputs, shards))
        uses = _word_uses(network.networks[0], backend, corpus, parts.class_indices(TEST)[drawn])
        attention, vector_map = attention_figures(model, uses, settings.words), word_map(model, uses)
    page = report_page(
        _explain(work, model, worst) if can_explain(model) else [],
        name=name,
        scores=scores,
        headline=headline,
        leaderboard=history.get("leaderboard"),
        figures=figures,
        parts=parts.counts(),
        notes=_notes(read_json(work.data / "source.json"), history),
        attention=attention,
        word_map=vector_map,
        explains=can_explain(model),
    )
    write_bytes(work.data / "report.html", page.encode())


def _word_uses(
    network: Network, backend: ReferenceBackend, corpus: EncodedDocuments, classes: np.ndarray
) -> WordUses:
    weights = None
    if network.settings.pooling == "attention" and network.transformer is None:
        outputs = predict_outputs(network, backend, corpus, np.arange(len(corpus)))
        weights = np.concatenate(
            [each.word_weights.cpu() for each in outputs if each.word_weights is not None]
        )
    owners = np.repeat(np.arange(len(corpus)), corpus.word_counts)
    return WordUses(corpus.words, owners, classes[owners], weights)


def _explain(work: Workspace, model: Stack, rows: np.ndarray) -> list[Explanation]:
    """A document that is too long to explain is left out."""
    shown, sources = [], filter(len, read_selected(work.table("documents"), rows))
    for shard in read_documents(work, rows, model.vocabulary, model.description.model, stored=False):
        short = np.flatnonzero(shard.encoded.word_counts <= longest_explained(model))
        documents = next(sources).take(short).to_pylist()
        explained = explanations(model, [each["text"] for each in documents], shard.take(short))
        for explanation, document in zip(explained, documents, strict=True):
            shown.append(replace(explanation, id=document["id"], true_label=document["label"]))
    return sorted(shown, key=lambda explanation: -explanation.confidence)


def _notes(source: Any, history: Any) -> list[str]:
    skipped = source["skipped"] | {"holding only unknown words": history["unreadable"]}
    counts = [f"Skipped for {reason}: {count:,}." for reason, count in skipped.items() if count]
    return source["problems"] + counts
